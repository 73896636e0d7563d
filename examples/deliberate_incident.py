"""What caused a production incident? This one has its own criteria and its own conclusion.

    python examples/deliberate_incident.py MODEL

The model is asked at OPENAI_BASE_URL, or else at OpenAI with OPENAI_API_KEY. The case is fiction.
Each reply is kept in incident.db, so running it again after a crash repeats no call.
"""

import argparse

from pydantic import BaseModel, Field

from treequest.llm import ChatModel
from treequest.thoughts import Criterion, deliberate

CASE = """\
Checkout failed for about a fifth of requests between 09:02 and 09:41 on a Monday.
- Friday 16:30: a release raised the payment client's retries from 1 to 4. The weekend was quiet.
- Monday 08:55: a promotional email went out, and traffic rose by 60%, as it has before.
- 09:00: the weekly reporting job started on the primary database.
- 09:02: waits for a database connection rose from 2 ms to 5 s. Database CPU stayed under 40%.
- 09:15: doubling the web servers changed nothing.
- 09:41: errors stopped within a minute of the release being rolled back. The job ended at 09:38.
The payment provider reported "slightly raised latency" from 08:50 to 10:30. What was the cause?"""

LENSES = {
    "change": "what was released or reconfigured, and why it might bite only later",
    "capacity": "which pool, queue or limit ran out",
    "dependency": "how a service that we call could have dragged us down",
    "data": "locks, long transactions and scheduled jobs",
}

CRITERIA = [
    Criterion("timeline", 0.5, "Does it explain both the start and the end?"),
    Criterion("mechanism", 0.3, "Does each step from cause to symptom follow?"),
    Criterion("testability", 0.2, "Could logs or a load test settle it today?"),
]


class Postmortem(BaseModel):
    cause: str = Field(description="The most likely cause, in a sentence or two")
    check: str = Field(description="The quickest way to confirm or refute it")
    fixes: list[str] = Field(description="Changes that would prevent it, most urgent first")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Deliberate on the cause of an incident.")
    parser.add_argument("model", help="the model's name on the server")
    parser.add_argument(
        "--lenses", nargs="+", choices=LENSES, default=LENSES, help="all by default"
    )
    parser.add_argument("--max-tokens", type=int, help="the longest reply")
    options = parser.parse_args()
    limit = {"max_tokens": options.max_tokens} if options.max_tokens else {}
    llm, lenses = ChatModel(options.model, **limit), {it: LENSES[it] for it in options.lenses}
    # Incidents often have two causes that meet, so the runner-up is kept too.
    result = deliberate(
        CASE,
        lenses,
        llm,
        criteria=CRITERIA,
        keep=2,
        conclusion_schema=Postmortem,
        checkpoint="incident.db",
    )
    print(result)
    result.render("incident")
    print("\nThe page is in incident.html")
