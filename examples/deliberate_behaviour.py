"""Why does a person behave in a puzzling way? Four psychological lenses compete to say.

    python examples/deliberate_behaviour.py MODEL

The model is asked at OPENAI_BASE_URL, or else at OpenAI with OPENAI_API_KEY. The case is fiction,
and the result is a set of hypotheses, not a diagnosis.
Each reply is kept in behaviour.db, so running it again after a crash repeats no call.
"""

import argparse

from treequest.llm import ChatModel
from treequest.thoughts import deliberate

CASE = """\
An amateur cellist practises for two hours a day and is, by everyone's account, the best player in
her community orchestra. Three years running she has asked to play the solo at the spring concert,
learned it by heart, and withdrawn in the last fortnight: once for a sore wrist, once for work, once
with no reason. Each time she coached her replacement generously and seemed cheerful on the night.
When the soloist fell ill an hour before an autumn concert, she stepped in and played beautifully.
Her father, a retired music teacher, comes to every spring concert. She has just asked again.
Why does she keep seeking the solo and then giving it up?"""

LENSES = {
    "behavioural": "what rewards or relieves her, and what the pattern has taught her",
    "cognitive": "what she believes about talent, preparation and being judged",
    "attachment": "what closeness and approval have cost her, and how she protects them",
    "social": "her role in the group, and what success would change about it",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Deliberate on a puzzling behaviour.")
    parser.add_argument("model", help="the model's name on the server")
    parser.add_argument(
        "--lenses", nargs="+", choices=LENSES, default=LENSES, help="all by default"
    )
    parser.add_argument("--max-tokens", type=int, help="the longest reply")
    options = parser.parse_args()
    limit = {"max_tokens": options.max_tokens} if options.max_tokens else {}
    llm, lenses = ChatModel(options.model, **limit), {it: LENSES[it] for it in options.lenses}
    result = deliberate(CASE, lenses, llm, checkpoint="behaviour.db")
    print(result)
    result.render("behaviour")
    print("\nThe page is in behaviour.html")
