from django.urls import path

from dashboard import mcp, signin
from dashboard.stream import http
from dashboard.views import actions, board, bob, documents, entrance, epic, health, inbox, knowledge, start, wizard

urlpatterns = [
    path("", board.board, name="home"),
    path("inbox/", inbox.inbox, name="inbox"),
    path("epics/<int:pk>/", epic.epic, name="epic"),
    path("start/", start.start, name="start"),
    path("request/", bob.new_request, name="request"),
    path("projects/<int:pk>/setup/", wizard.wizard, name="wizard"),
    path("epics/<int:pk>/plan/", documents.plan, name="plan"),
    path("runs/<int:pk>/restart", actions.control_run, {"verb": "restart_story"}),
    path("runs/<int:pk>/explain", actions.explain),
    path("knowledge/", knowledge.knowledge, name="knowledge"),
    path("mcp", mcp.endpoint),
    path("stream", http.stream),
    path("healthz", health.healthz),
    path(f"{signin.PATH}/<token>", entrance.sign_in),
    path("checkpoints/<int:pk>/answer", actions.answer, name="answer"),
    path("tasks/<int:pk>/message", actions.message, name="message"),
    path("tasks/<int:pk>/reorder", actions.reorder),
    *(path(f"tasks/<int:pk>/{verb}", actions.steer, {"verb": verb}) for verb in ("pause", "resume", "cancel", "retry")),
    *(path(f"runs/<int:pk>/{verb}", actions.control_run, {"verb": verb}) for verb in ("pause", "resume", "abort")),
]
