import numpy as np

from rbfhil.fitting.outliers import excess, is_outlier


def test_a_point_is_wrong_beyond_eight_usual_residuals_either_way():
    assert is_outlier(np.array([3.9, 4.1, -4.1]), 0.5).tolist() == [False, True, True]


def test_rough_neighbors_excuse_a_point_and_smooth_ones_do_not_accuse_it():
    assert excess(np.full(3, 16.0), 1.0, np.array([0.01, 1, 4])).tolist() == [2, 2, 0.5]
