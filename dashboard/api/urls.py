from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView
from rest_framework.routers import SimpleRouter

from dashboard.api import errors, knowledge, reference, views

router = SimpleRouter()
router.register("projects", views.Projects)
router.register("sessions", views.Sessions)
router.register("epics", views.Epics)
router.register("stories", views.Stories)
router.register("documents", views.Documents)
router.register("tasks", views.Tasks)
router.register("verdicts", views.Verdicts)
router.register("check-runs", views.CheckRuns)
router.register("checkpoints", views.Checkpoints)
router.register("events", views.Events)
router.register("ci-results", views.CiResults)
router.register("kb", knowledge.Entries)
router.register("kb-chat", knowledge.Chat)
router.register("kb-curations", knowledge.Curations)
router.register("kb-skills", knowledge.Skills)
router.register("kb-blocks", knowledge.Blocks)
router.register("kb-proposals", knowledge.Proposals)
router.register("kb-queries", knowledge.Queries)

urlpatterns = [
    path("v1/", include(router.urls)),
    path("bob/status", views.BobStatus.as_view()),
    path("schema/", SpectacularAPIView.as_view(), name="schema"),
    path("docs/", reference.browse, name="api-docs"),
    path("", errors.no_such_path, {"rest": ""}),
    path("<path:rest>", errors.no_such_path),
]
