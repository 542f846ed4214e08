import json
import signal
import string
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb import secrets
from kb.markers import Markers
from orchestration.agents.command import Command
from orchestration.models import Output
from orchestration.transcript import Transcript
from tests.support.factories import AttemptFactory
from tests.support.secrets import KEY_LINES, PRIVATE_KEY, TOKEN, noise

HEX, UPPER = "0123456789abcdef", string.ascii_uppercase + "234567"
SECRETS = [
    ("Use {} for billing", TOKEN),
    ("clone with {}", f"ghp_{noise(36)}"),
    ("gitlab: {}", f"glpat-{noise(20)}"),
    ("the bot is {}", f"xoxb-{noise(12, string.digits)}-{noise(13, string.digits)}-{noise(24)}"),
    ("id {}", f"AKIA{noise(16, UPPER)}"),
    ("telegram {}", f"{noise(10, '123456789')}:AA{noise(33)}"),
    ("maps use {}", f"AIza{noise(35)}"),
    ("publish with {}", f"npm_{noise(36)}"),
    ("postgres://app:{}@db.internal/app", "hunter2"),
    ("redis://:{}@localhost:6379/0", noise(14)),
    ("curl -H 'Authorization: Bearer {}'", noise(40, HEX)),
    ("Authorization: Basic {}", "YWRtaW46czNjcjN0cHc="),
    ("export DB_PASSWORD={}", "S3nha!forte"),
    ('{{"api_key": "{}"}}', noise(24)),
    ("AWS_SECRET_ACCESS_KEY = {}", noise(40)),
    ("The admin password is {}.", "Tr0ub4dor&3"),
    ("A senha do banco de homologação é {}", "Verao#2026"),
    ("**Password:** `{}`", "c0rrect-h0rse"),
    ("DB_PASSWORD_PROD={}", "S3cr3tPw9x"),
    ("ENCRYPTION_KEY={}", noise(24)),
    ("DB_PASSWORD={}", "Xk9(mQ2vLp7z"),
    ('password: "{}"', "$uperS3cret99"),
    ('SECRET_KEY = "{}"', "django-insecure-k3(x9@v!2m#q8z$w1e^r5t"),
    ("password: {}", "84736251"),
    ("postgres://app:{}@db.acme.io/app", "p@ss/9W0rd"),
    ("run it with --password {}", "S3cr3tPw9x"),
    ("curl -u admin:{} host", "S3cr3tPw9x"),
    ("<password>{}</password>", "hunter22"),
    ("The password for staging: {}", "hunter22"),
    ("I changed the password to {}", "Summer2024"),
]
HARMLESS = [
    "The task-queue-worker-service reads sk-learn models",
    "Set DATABASE_URL to postgres://user:${DB_PASSWORD}@host/db",
    "password = os.environ['DB_PASSWORD']",
    "token: str = request.headers.get(name)",
    "The token is refreshed every 15 minutes, and the password is hashed with argon2id",
    "The token is 32-byte long; max_token=4096; secret: kept_in_vault",
    "Send it as Authorization: Bearer <token>. Basic authentication/authorization is off",
    "A senha é obrigatória e o token é JWT",
    "Landed as 3f786850e387550fdab836ed7e6dc881de23001b, id 550e8400-e29b-41d4-a716-446655440000",
    "The key is AKIAIOSFODNN7EXAMPLE in Amazon's documentation",
    "password: settings.DATABASE_PASSWORD",
    "The token is src/auth/token.py",
    "Tests pass after upgrading to python3.12. Pass the list to s3_upload. PASS: test_login_2fa, bypass: feature_x1",
    "A chave estrangeira aponta para tb_clientes_2024",
    "The token is base64url-encoded, the token model is gpt-4o-mini and the CI token is GH_PAT_2024",
    "The password reset mail is sent to user@acme.com, and the password column is varchar255",
    "Use basic HTML5/CSS3/JavaScript only",
    "The local one is postgres://postgres:postgres@localhost:5432/app",
    '{"description":"fails on http://localhost:8000","fix":"@login_required is missing"}',
    "See http://localhost:4873/@acme/auth, PASSWORD_HASHER=argon2id and token: string|null",
]


@pytest.mark.parametrize(("sentence", "secret"), SECRETS)
def test_a_secret_is_found_and_scrubbed_also_inside_json(sentence, secret):
    text = sentence.format(secret)
    assert secret not in secrets.scrub(text)
    assert secret not in json.loads(secrets.scrub(json.dumps({"said": text}, ensure_ascii=False)))["said"]


@pytest.mark.parametrize("text", HARMLESS)
def test_talk_about_secrets_is_none(text):
    assert secrets.find(text) == []


def test_code_is_judged_by_form_alone():
    assert secrets.find("password = 'hunter22'\nurl = 'postgres://app:Xk29fjq0Lmz@db:5432/app'", guess=False) == []
    assert [secret.rule for secret in secrets.find(PRIVATE_KEY, guess=False)][-1] == "private-key"


def test_a_password_that_is_a_word_is_masked_only_in_its_url():
    assert secrets.scrub("postgres://app:banana@db has banana") == "postgres://app:[secret]@db has banana"


def test_a_scanner_that_hangs_is_waited_for_once_and_lets_no_token_through(monkeypatch):
    secrets.find(TOKEN)
    monkeypatch.setattr(secrets._scanner, "seconds", 0.1)
    monkeypatch.setattr(secrets, "_failed_at", float("-inf"))
    secrets._scanner.process.send_signal(signal.SIGSTOP)
    assert [secrets.scrub(f"use {TOKEN} here") for _ in range(2)] == ["use [secret] here"] * 2
    assert secrets._scanner.process is None


def test_a_scanner_that_died_is_started_again():
    secrets.find(TOKEN)
    secrets._scanner.process.kill()
    assert secrets.find(TOKEN)


LINES = f"""before {TOKEN} after
{PRIVATE_KEY}
[[REMEMBER type=fix: a fact
over two lines]]
{"x" * 31_990} {TOKEN}
the given-key-of-this-run stays out
an [[REMEMBER that never closes
the end""".split("\n")


@pytest.mark.django_db
@given(st.lists(st.booleans(), min_size=len(LINES), max_size=len(LINES)))
def test_however_output_is_cut_no_secret_or_marker_is_stored(flushes):
    heard, attempt = Markers(), AttemptFactory.build(pk=1)
    job, stored = SimpleNamespace(attempt=attempt), []
    transcript = Transcript(job, Command(), keeps_conversation=False, take=heard.take, keys=["given-key-of-this-run"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Output.objects, "bulk_create", stored.extend)
        for line, flush in zip(LINES, flushes, strict=True):
            transcript.stdout(line)
            if flush:
                transcript.flush()
        transcript.flush(last=True)
    text = "".join(piece for batch in stored for _, piece in batch.entries)
    assert [part for part in (TOKEN[8:], *KEY_LINES, "given-key", "two lines") if part in text] == []
    assert (heard.facts, text.endswith("never closesthe end")) == ({"a fact\nover two lines": "fix"}, True)
