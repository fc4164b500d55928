import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.text import clean, scrub


@given(st.text(st.characters(categories=["Cc", "Cs", "Zl", "Zp", "Lu", "Lo"])))
def test_clean_text_has_no_control_character(text):
    assert not {unicodedata.category(character) for character in clean(text)} & {"Cc", "Cs", "Zl", "Zp"}


@pytest.mark.parametrize(
    "line",
    [
        "Authorization: Bearer s3cr3t-s3cr3t",
        'login {"password": "s3cr3t with spaces"}',
        'msg="{\\"api_key\\":\\"s3cr3t\\"}"',
        "AWS_SECRET_ACCESS_KEY=s3cr3t",
        "run --token s3cr3t --verbose",
        "dial postgres://app:s3cr3t@db:5432",
        "jwt eyJhbGciOi.s3cr3ts3cr3t.c2ln",
        "-----BEGIN RSA PRIVATE KEY-----\ns3cr3t\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_credentials_are_scrubbed(line):
    assert "s3cr3t" not in scrub(line)


@pytest.mark.parametrize("line", ['secret "webhook-cert" not found', "XidCriticalError: Xid=94 on Device=GPU-6b1f"])
def test_evidence_is_left_whole(line):
    assert scrub(line) == line
