"""MCP over HTTP, for an agent with its attempt's credential."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from dashboard.api.errors import error_response
from orchestration.knowledge import mcp


@csrf_exempt
@require_POST
def endpoint(request: HttpRequest) -> HttpResponse:
    attempt = mcp.attempt_of(request.headers.get("Authorization", "").removeprefix("Bearer ").strip())
    if attempt is None:
        return error_response(403, "permission_denied", "This takes the credential of an attempt that is under way.")
    response = mcp.respond(request.body, mcp.for_agent(attempt))
    return JsonResponse(response) if response else HttpResponse(status=202)
