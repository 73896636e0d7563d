"""The reply that a judge asks for."""

from pydantic import BaseModel, Field


class Rating(BaseModel):
    # The critique comes first, so that the rating follows from it.
    critique: str = Field(description="in a few sentences, what falls short and how to improve it")
    rating: int = Field(ge=1, le=10, description="1 is useless, and 10 is flawless")
