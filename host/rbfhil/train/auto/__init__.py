"""The default method: teachers chosen by evidence or validation, distilled into one network.

1. The rows are weighed. The range is divided into small cells, and none counts for more than eight
   typical ones, in the fit or in the score.
2. Candidates are fitted: the smoother, and with one input a monotone spline. Unless the inputs were
   swept one at a time, networks grow on each fold, to 32 centers or as many as the places can bear.
3. The teacher is their average, with the weights that give the least held-out error. In a gap
   between the rows, the networks yield to the smoother. Where a long log's errors persist in time,
   a sign of drift, stiffer networks are preferred.
4. The teacher is distilled. The final weights are solved under the limits that keep the model
   monotonic. With several outputs, centers go where they cut an error most, as a multiple of what
   that output could reach. They pass 32 only while an output is well short of its teacher, and is
   still gaining.
"""
