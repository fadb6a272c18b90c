"""The Flask app, on the part of Flask's API that 1.1 and 3 share."""

import logging
import time
from collections import Counter

import orjson
from flask import Flask, Response, abort, jsonify, request
from popcat_backend.config import Config
from popcat_backend.queue.backlog import QUEUES, Backlog, Work
from popcat_backend.studio.api import Json, LabelStudio
from popcat_backend.studio.controls import read_controls
from popcat_backend.studio.settings import read_settings
from popcat_backend.studio.stamps import digest
from popcat_backend.web.access import refusal
from popcat_backend.web.model import PopcatBackend
from redis import RedisError
from werkzeug.exceptions import HTTPException

from popcat.errors import PopcatError

MOST_REQUEST_BYTES = 256 * 2**20  # Just above what Label Studio itself accepts.
TOKEN_TRUSTED_SECONDS = 60
CONNECTING_SECONDS = 1.5  # Label Studio saves a new connection and its webhook only after /setup has answered.
log = logging.getLogger(__name__)


def create_app(config: Config | None = None) -> Flask:
    settings = config or Config.load()
    app, backend, token = Flask(__name__), PopcatBackend(settings), _TokenCheck(settings)
    backlog = backend.backlog
    app.config["MAX_CONTENT_LENGTH"] = MOST_REQUEST_BYTES

    @app.before_request
    def guard() -> Response | None:
        refused = refusal(request, settings)
        return _failure(*refused) if refused else None

    @app.route("/")
    @app.route("/health")
    def health() -> Response:
        return jsonify(status="UP")

    @app.route("/setup", methods=["POST"])
    def setup() -> Response:
        body = _body()
        project, folder = backend.folder(str(body["project"]))
        token.check()
        read_controls(body["schema"])
        read_settings(body.get("extra_params"), settings)
        # Label Studio calls this on page loads, and whenever a job reads the connection. A scan does so too.
        changed = backlog.has_changed(f"setup:{folder.path.name}", digest(body["schema"], body.get("extra_params")))
        if changed or backlog.scan_is_due(project):
            backlog.submit(Work("scan", project), "chores", CONNECTING_SECONDS)
        return jsonify(model_version=folder.model_version())

    @app.route("/predict", methods=["POST"])
    def predict() -> Response:
        body = _body()
        return jsonify(results=backend.predict(body["tasks"], project=str(body["project"])))

    @app.route("/webhook", methods=["POST"])
    def webhook() -> Response:
        body = _body()
        return jsonify(backend.fit(event=body["action"], data=body))

    @app.route("/metrics")
    def metrics() -> Response:
        return Response(_metrics(backlog), mimetype="text/plain")

    # Submits may have been missed while this process was down.
    backlog.catch_up()
    app.register_error_handler(Exception, _explain)
    return app


class _TokenCheck:
    """Label Studio calls /setup on most page loads, so a good answer is remembered for a while."""

    def __init__(self, config: Config) -> None:
        self.config, self.good_until = config, 0.0

    def check(self) -> None:
        if time.time() > self.good_until:
            LabelStudio(self.config, timeout=2.5).get("/api/current-user/whoami")
            self.good_until = time.time() + TOKEN_TRUSTED_SECONDS


def _body() -> Json:
    # A web page cannot send this type to another site without the site's consent.
    if not request.is_json:
        abort(415, "Send JSON.")
    if (request.content_length or 0) > MOST_REQUEST_BYTES:
        abort(413, f"The request is larger than {MOST_REQUEST_BYTES // 2**20} MB, the limit.")
    return orjson.loads(request.get_data(cache=False))


def _explain(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _failure(error.code or 500, str(error.description))
    if isinstance(error, PopcatError):
        log.warning("%s refused: %s", request.path, error)
        return _failure(400, str(error))
    if isinstance(error, RedisError):
        return _failure(503, "Redis does not answer.")
    if isinstance(error, AttributeError | KeyError | TypeError | ValueError):
        return _failure(400, f"This is not a request as Label Studio sends it ({type(error).__name__}).")
    log.exception("%s failed", request.path)
    return _failure(500, "The backend failed. Its log has the cause.")


def _failure(code: int, message: str) -> Response:
    """Label Studio shows its user the status line and not the body, so the message goes into both."""
    response = jsonify(error=message)
    response.status = f"{code} " + "".join(c if " " <= c <= "~" else "?" for c in message[:600])
    return response


def _metrics(backlog: Backlog) -> str:
    """In Prometheus' text format."""
    lengths = Counter(queue for _, queue in backlog.pending())
    lines = ["# TYPE popcat_queue_length gauge", *(f'popcat_queue_length{{queue="{q}"}} {lengths[q]}' for q in QUEUES)]
    for name, label in (("jobs", "kind"), ("failures", "kind"), ("stage_seconds", "stage")):
        lines.append(f"# TYPE popcat_{name}_total counter")
        lines += [
            f'popcat_{name}_total{{{label}="{key}"}} {value:g}' for key, value in sorted(backlog.measured(name).items())
        ]
    return "\n".join(lines) + "\n"
