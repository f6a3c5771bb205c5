"""Puts one question to a model's entry through LiteLLM, with no job around it."""

from ponder.models.catalog import Catalog
from ponder.models.requests.attempts import Question
from ponder.models.requests.retries import Course
from ponder.reasoning.fields import TextReply
from ponder.reasoning.prompts import instruct
from ponder.records.request import Task
from ponder.settings import Config


def attempt_for(entry, reply=TextReply, prompt=None, *, serve_local=None, **question):
    catalog = Catalog(Config(models={"main": entry}), serve_local)
    prompt = prompt or instruct("Say.", Task(query="Why?"))
    asked = Question("main", prompt, reply, **{"temperature": 0.8, "max_tokens": 4096} | question)
    return Course(catalog, asked, "", [], {}).next_attempt()
