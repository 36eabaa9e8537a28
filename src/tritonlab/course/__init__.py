"""What a lesson imports."""

from tritonlab.course.lesson import Lesson
from tritonlab.course.views import show, show_diff
from tritonlab.weights.environments import pack_environment

__all__ = ["Lesson", "pack_environment", "show", "show_diff"]
