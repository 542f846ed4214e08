"""The knowledge base over the REST API."""

from typing import Any

from django_filters import rest_framework as filters
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import CharField, ModelSerializer

from dashboard.api.auth import caller_of
from dashboard.api.filters import Id
from dashboard.api.serializers import ProjectField, Strict
from dashboard.api.views import Resource, valid, verb
from dashboard.models import Scope
from kb import blocks, curation, entries, graph, search
from kb.entries import Fact
from kb.models import TYPES, Block, Curation, Entry, Message, Proposal, Query, Skill
from orchestration.knowledge import chat, curating, service
from sdd.errors import BadInput


def shown(kind: Any, names: str) -> type[ModelSerializer]:
    meta = type("Meta", (), {"model": kind, "fields": ["id", "project", *names.split(), "created_at"]})
    return type(f"Kb{kind.__name__}Serializer", (ModelSerializer,), {"Meta": meta})


def filtered(kind: Any, names: str, *links: str) -> type[filters.FilterSet]:
    meta = type("Meta", (), {"model": kind, "fields": names.split()})
    return type(kind.__name__, (filters.FilterSet,), {"Meta": meta, **{name: Id(name) for name in ("project", *links)}})


MessageSerializer = shown(Message, "author text sources card")
CurationSerializer = shown(Curation, "changes gaps report undone")
SkillSerializer = shown(Skill, "name role trigger summary instructions status decided_by")
BlockSerializer = shown(Block, "slug title body version")


class InProjectSerializer(Strict):
    project = ProjectField(max_length=1000, help_text="Its id, name or path.")


class FactSerializer(serializers.Serializer):
    text = CharField(max_length=entries.LONGEST)
    ref = CharField(max_length=500, default="", allow_blank=True)
    type = serializers.ChoiceField(TYPES, default="note")


class FactsSerializer(InProjectSerializer):
    entries = FactSerializer(many=True)


class SearchSerializer(InProjectSerializer):
    q = CharField(default="", allow_blank=True, help_text="Any text.")
    limit = serializers.IntegerField(min_value=1, max_value=search.MOST_HITS, default=search.HITS)


class SaySerializer(InProjectSerializer):
    text = CharField(max_length=chat.LONGEST)


class SaveBlockSerializer(InProjectSerializer):
    slug = CharField(max_length=100)
    body = CharField(max_length=blocks.LONGEST)
    title = CharField(max_length=200, default="")


class Entries(Resource):
    queryset = Entry.objects.all()
    serializer_class = shown(
        Entry, "type title summary body status claimed confidence ref agent epic story task superseded_by"
    )
    filterset_class = filtered(Entry, "type status claimed ref", "epic", "story", "task")

    archive = verb(lambda entry, by: entries.shelve(entry, archived=True), "archive", "Stop serving it.")
    restore = verb(lambda entry, by: entries.shelve(entry, archived=False), "restore", "Serve it again.")

    @extend_schema(request=FactsSerializer, responses={201: OpenApiTypes.OBJECT})
    def create(self, request: Request) -> Response:
        """Add entries. Gives `{"added", "updated", "duplicates", "refused"}`."""
        given = valid(FactsSerializer, request.data)
        facts = [Fact(**fact, name=f"entry {number}") for number, fact in enumerate(given["entries"], 1)]
        return Response(vars(service.add(given["project"], facts, source="import", by=caller_of(request).name)), 201)

    @extend_schema(parameters=[SearchSerializer], responses=OpenApiTypes.OBJECT)
    @action(detail=False, filter_backends=[])
    def search(self, request: Request) -> Response:
        """`{"sufficient", "mode", "hits"}`, best first."""
        asked = {name: text.replace("\0", "") for name, text in request.query_params.items()}
        given = valid(SearchSerializer, asked)
        found = service.find(given["project"], given["q"], caller_of(request).name, limit=given["limit"], wait=True)
        return Response(found.as_json())

    @extend_schema(parameters=[InProjectSerializer], responses=OpenApiTypes.OBJECT)
    @action(detail=False, filter_backends=[])
    def health(self, request: Request) -> Response:
        """Counts, the state of the model, and Vannevar's spend today."""
        return Response(service.overview(valid(InProjectSerializer, request.query_params)["project"]))

    @extend_schema(responses=OpenApiTypes.OBJECT)
    @action(detail=True)
    def related(self, request: Request, pk: str) -> Response:
        """What is within two hops of it, by type."""
        return Response(graph.by_type(graph.related([self.get_object()])[1:]))

    @extend_schema(request=InProjectSerializer, responses=OpenApiTypes.OBJECT)
    @action(["post"], detail=False)
    def reindex(self, request: Request) -> Response:
        """Make the index anew from the entries, blocks and documents."""
        return Response({"result": service.reindex(valid(InProjectSerializer, request.data)["project"])})


class Chat(Resource):
    queryset, serializer_class, filterset_class = Message.objects.all(), MessageSerializer, filtered(Message, "")

    @extend_schema(request=SaySerializer, responses={201: OpenApiTypes.OBJECT})
    def create(self, request: Request) -> Response:
        """Say something to Vannevar. Gives his `{"replies"}`."""
        replies = chat.say(author=caller_of(request).name, **valid(SaySerializer, request.data))
        return Response({"replies": MessageSerializer(replies, many=True).data}, 201)


class Curations(Resource):
    queryset, serializer_class, filterset_class = Curation.objects.all(), CurationSerializer, filtered(Curation, "")

    undo = verb(lambda done, by: curation.undo(done), "undo", "Put its entries back as they were.")

    @extend_schema(request=InProjectSerializer, responses={201: CurationSerializer})
    def create(self, request: Request) -> Response:
        """Curate now. 409 says why that could not be done."""
        return Response(CurationSerializer(curating.curate(**valid(InProjectSerializer, request.data))).data, 201)


class Skills(Resource):
    queryset, serializer_class, filterset_class = Skill.objects.all(), SkillSerializer, filtered(Skill, "status")
    write_scope = Scope.ANSWER

    approve = verb(
        lambda skill, by: curating.decide_skill(skill, str(by), approve=True), "approve", "Give it to agents."
    )
    reject = verb(
        lambda skill, by: curating.decide_skill(skill, str(by), approve=False), "reject", "Keep it from them."
    )

    @extend_schema(request=InProjectSerializer, responses={201: OpenApiTypes.OBJECT})
    def create(self, request: Request) -> Response:
        """Have Vannevar propose some. Gives `{"proposed"}`."""
        proposed = curating.propose_skills(**valid(InProjectSerializer, request.data))
        return Response({"proposed": SkillSerializer(proposed, many=True).data}, 201)


class Blocks(Resource):
    queryset, serializer_class, filterset_class = Block.objects.all(), BlockSerializer, filtered(Block, "slug")
    write_scope = Scope.ANSWER

    @extend_schema(request=SaveBlockSerializer, responses={201: BlockSerializer})
    def create(self, request: Request) -> Response:
        """Write a block, or its next version."""
        try:
            block = blocks.save(author=caller_of(request).name, **valid(SaveBlockSerializer, request.data))
        except BadInput as error:
            raise ValidationError({"body": str(error)}) from None
        return Response(BlockSerializer(block).data, 201)


class Proposals(Resource):
    queryset, filterset_class = Proposal.objects.all(), filtered(Proposal, "status")
    serializer_class = shown(Proposal, "slug body base_version agent status decided_by")
    write_scope = Scope.ANSWER

    merge = verb(
        lambda proposal, by: blocks.decide(proposal, str(by), merge=True), "merge", "Make it the block's text."
    )
    reject = verb(
        lambda proposal, by: blocks.decide(proposal, str(by), merge=False), "reject", "Leave the block as it is."
    )


class Queries(Resource):
    queryset, filterset_class = Query.objects.all(), filtered(Query, "purpose sufficient", "task")
    serializer_class = shown(Query, "purpose asker task text mode hits sufficient")
