from proxframe.testing import check_plugin
from proxframe_example import Fair


def test_it_keeps_its_contract():
    check_plugin(Fair)
