from examples.motor_cogging.cogging import main


def test_the_table_takes_out_most_of_the_ripple_and_no_bit_differs():
    before, after, verdict = main()
    assert before > 0.1
    assert after < before / 10
    assert (verdict.passed, verdict.mismatches, verdict.updates) == (True, 0, 6144)
    assert verdict.device.core == "Cortex-M0"
