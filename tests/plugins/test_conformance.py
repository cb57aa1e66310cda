import drkit


@drkit.testing.parametrize_with_checks(drkit.methods())
def test_method_conforms(check):
    check()
