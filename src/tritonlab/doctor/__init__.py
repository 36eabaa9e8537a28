"""Three tools for any model repository: read its files, read its log, test its live models."""

from tritonlab.doctor.examination import examine
from tritonlab.doctor.explanation import explain
from tritonlab.doctor.probing import probe

__all__ = ["examine", "explain", "probe"]
