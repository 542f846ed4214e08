from kb.models.base import Decided
from kb.models.blocks import Block, BlockVersion, Proposal
from kb.models.entries import TYPES, Entry, EntryFile
from kb.models.index import Chunk, Library, Query
from kb.models.vannevar import Curation, Message, ModelRun, Skill

__all__ = [
    "TYPES",
    "Block",
    "BlockVersion",
    "Chunk",
    "Curation",
    "Decided",
    "Entry",
    "EntryFile",
    "Library",
    "Message",
    "ModelRun",
    "Proposal",
    "Query",
    "Skill",
]
