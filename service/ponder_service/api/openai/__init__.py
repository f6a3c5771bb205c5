"""Routes that speak OpenAI's protocols. Each request is a job, or the next turn of one."""

from fastapi import APIRouter

from ponder_service.api.openai import chat, responses

router = APIRouter(tags=["openai"])
router.include_router(chat.router)
router.include_router(responses.router)
