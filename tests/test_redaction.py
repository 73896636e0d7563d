"""One redactor: keys go, ordinary text stays."""

import json
import subprocess
import traceback
from urllib.parse import quote

import pytest

from treequest.redaction import error_text, redact, register_secret, scrub

KEY = "sk-proj-" + "aB3d" * 10


@pytest.mark.parametrize(
    "text",
    [
        "sorted(rows, key=lambda row: row[0])",
        "token = tokens_seen; password = read_password(); secret: Optional[str]",
        "client = Client(api_key=settings.provider_api_key_for_production)",
        "hf_hub_download_with_retries_and_cache(repo)  # sk-learn-compatible-estimator",
        "task-0123456789012345678901234567 is a Bearer responsibility",
        "anything in /var/cache/tiktoken1 up to 10000000 tokens",
    ],
)
def test_ordinary_text_is_unchanged(text, monkeypatch):
    register_secret("anything")
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "/var/cache/tiktoken1")
    monkeypatch.setenv("MAX_TOKENS", "10000000")
    assert redact(text) == text


@pytest.mark.parametrize("start", ["sk-ant-", "hf_", "AIza", "gsk_", "Bearer ", "/v1?key="])
def test_key_formats_are_hidden(start):
    assert "aB3d" not in redact(f'use "{start}{"aB3d" * 8}" here')


def test_known_secrets_are_hidden_from_when_they_are_known(monkeypatch):
    registered, in_environment = 'Zq81/x"7hw+Lm', "0f9e8d7c6b5a"
    text = f"{registered} {json.dumps(registered)} {quote(registered, safe='')} {in_environment}"
    assert redact(text) == text
    register_secret(registered)
    monkeypatch.setenv("VENDOR_API_KEY", in_environment)
    assert redact(text) == '[hidden] "[hidden]" [hidden] [hidden]'


def test_an_errors_text_is_safe_to_log():
    error = ValueError(f"password=opensesame \x1b[2J \udcff {'x' * 1950} {KEY}")
    assert error_text(error).startswith(r"ValueError: password=[hidden] \x1b[2J \udcff")
    assert "sk-" not in error_text(error)


class FromAttribute(Exception):
    def __init__(self, detail):
        self.detail = detail

    def __str__(self):
        return f"detail: {self.detail}"


class Unchangeable(Exception):
    def __str__(self):
        return KEY


def with_note():
    error = ValueError("plain")
    error.add_note(f"while using {KEY}")
    return error


LEAKS = {
    "argument": lambda: ValueError(f"bad {KEY}"),
    "nested argument": lambda: KeyError({"auth": [KEY]}),
    "file name": lambda: OSError(2, "missing", f"/keys/{KEY}"),
    "attribute": lambda: FromAttribute(KEY),
    "note": with_note,
    "group": lambda: ExceptionGroup("several", [ValueError(KEY)]),
    "command": lambda: subprocess.CalledProcessError(1, ["curl", KEY]),
    "unchangeable": Unchangeable,
    "unchangeable in a group": lambda: ExceptionGroup("several", [Unchangeable()]),
}


@pytest.mark.parametrize("leak", LEAKS)
@pytest.mark.parametrize("link", [None, "__cause__", "__context__"])
def test_no_traceback_prints_a_key(leak, link):
    error = LEAKS[leak]()
    if link:
        inner, error = error, LookupError("outer")
        setattr(error, link, inner)
        inner.__context__ = error
    error.answer = paid = "token = tokens_seen"
    scrubbed = scrub(error)
    assert "aB3d" not in "".join(traceback.format_exception(scrubbed))
    assert scrubbed.answer == paid
    assert scrubbed is error or (link is None and "unchangeable" in leak)


def test_an_error_without_a_key_is_untouched():
    error = OSError(2, "missing", "file")
    error.__context__ = context = KeyError(("a", 1))
    assert scrub(error) is error
    assert (error.__context__, error.__suppress_context__) == (context, False)
    assert context.args == (("a", 1),)
