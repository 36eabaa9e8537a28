"""What a lesson imports."""

from tritonlab.course.environments import pack_environment
from tritonlab.course.lesson import Lesson
from tritonlab.course.views import show, show_diff

__all__ = ["Lesson", "pack_environment", "show", "show_diff"]
