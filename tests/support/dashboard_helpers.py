import json
import math
import re

from helpers import ROOT, eventually


def panels_without_data(query):
    """Each query of the dashboard's, filled in as Grafana would, that gives no value above 0."""
    dashboard = json.loads((ROOT / "deploy/triton/files/dashboard.json").read_text())
    (variable,) = (each for each in dashboard["templating"]["list"] if each["type"] == "query")
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    (job,) = {each["metric"][label] for each in eventually(lambda: query(metric))}

    def has_data(expression):
        found = query(expression.replace("$job", job).replace("$__rate_interval", "1m"))
        values = [float(each["value"][1]) for each in found]
        may_be_0 = "pending" in expression  # a queue is often empty
        return any(0 < value < math.inf or (may_be_0 and value == 0) for value in values)

    expressions = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    assert len(expressions) > 10
    return [each for each in expressions if not eventually(lambda e=each: has_data(e))]
