import pandas as pd
import pytest

from marsrh.inspection.selection_weights import average_weights_by_level


def test_average_weights_by_level_groups_by_prediction():
    predictions = pd.DataFrame({"prediction": [5, 15, 105], "weight_a": [0.2, 0.4, 0.9]})
    means = average_weights_by_level(predictions, "rh")
    assert means["rows"].to_dict() == {"under 20": 2, "80 and over": 1}
    assert means["weight_a"].tolist() == pytest.approx([0.3, 0.9])
