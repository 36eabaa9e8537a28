"""The tools load only what they use."""

from helpers import python, run


def test_the_doctor_loads_nothing_of_the_course_or_the_other_tools():
    loaded = run(python("import sys, tritonlab_tools.doctor; print(*sys.modules)")).stdout.split()
    assert "tritonlab_tools.doctor" in loaded
    assert not {"tritonlab", "tritonlab_tools.probe", "tritonlab_tools.explain"} & set(loaded)
