import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from marsrh.exceptions import redact_credentials


@pytest.mark.parametrize(
    "password", ["a/b", "a@b", "a#b", "a?b", "12/@#:x", "two words", "it's", "a://b", ""]
)
def test_a_password_goes_and_the_address_stays(password):
    url = f"postgresql://me:{password}@127.0.0.1:5432/db"
    assert redact_credentials(url) == "postgresql://127.0.0.1:5432/db"
    assert redact_credentials(f"at '{url}?key=k#k': no") == "at 'postgresql://127.0.0.1:5432/db': no"


@settings(derandomize=True, database=None)
@given(st.text("Z/@#?=:%'1", max_size=12), st.text("Z/@#?=:", max_size=8))
def test_no_part_of_a_password_or_a_token_is_left(password, token):
    assert "Z" not in redact_credentials(f"at https://me:{password}@127.0.0.1/pds?token={token} it failed")


@pytest.mark.parametrize(
    "text", ["http://127.0.0.1:5000: no models:/mars-rh-vsn@champion", "sqlite:////home/me@lab/mlflow.db"]
)
def test_other_text_stays(text):
    assert redact_credentials(text) == text
