from agents.models.agent import Agent
from agents.models.api_hosts import APIHosts
from agents.models.embedder import Embedder
from agents.models.key_check import KeyCheck
from agents.models.knowledge import Document, KnowledgeBase
from agents.models.llm import LLMConfig
from agents.models.oauth import OAuthRecord
from agents.models.personal_key import PersonalKey
from agents.models.rule import Rule
from agents.models.search import DocumentIndex, Passage, Postings, VectorBatch
from agents.models.service import MCPService
from agents.models.tool import Tool
from agents.models.version import AgentVersion

__all__ = [
    "APIHosts",
    "Agent",
    "AgentVersion",
    "Document",
    "DocumentIndex",
    "Embedder",
    "KeyCheck",
    "KnowledgeBase",
    "LLMConfig",
    "MCPService",
    "OAuthRecord",
    "Passage",
    "PersonalKey",
    "Postings",
    "Rule",
    "Tool",
    "VectorBatch",
]
