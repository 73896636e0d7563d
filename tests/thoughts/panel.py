"""A scripted model for deliberations. Every text that it writes names its field and its lens."""

import re

CASE = "The {bread} did not rise."
LENSES = {"yeast": "the {starter}", "heat": "the oven", "flour": "the grain", "time": "the clock"}
RATINGS = {"yeast": (9, 9, 9), "heat": (8, 6, 3), "flour": (2, 2, 2), "time": (5, 5, 5)}
PREFERENCE = ["heat", "yeast", "time", "flour"]


def lenses_in(prompt):
    return re.findall(r"name-of-(\w+)", prompt)


class Panel:
    """`problems` maps a schema's name, or that and a lens, to an exception to raise once."""

    def __init__(self, problems=None):
        self.problems = dict(problems or {})
        self.prompts = {}
        self.answered = 0

    def json(self, prompt, schema):
        kind = schema.__name__
        self.prompts.setdefault(kind, []).append(prompt)
        lens = (lenses_in(prompt) or re.findall(r"<lens>\n(\w+)", prompt))[0]
        if problem := self.problems.pop((kind, lens), None) or self.problems.pop(kind, None):
            raise problem
        self.answered += 1
        return schema.model_validate(self.fields(kind, lens, prompt, schema))

    def fields(self, kind, lens, prompt, schema):
        fields = {
            name: [f"{name}-of-{lens}"] if field.annotation == list[str] else f"{name}-of-{lens}"
            for name, field in schema.model_fields.items()
        }
        if kind == "Assessment":
            names = schema.model_json_schema()["$defs"]["Ratings"]["properties"]
            fields["ratings"] = dict(zip(names, RATINGS[lens], strict=False))
        if kind == "Ranking":
            shown = lenses_in(prompt)
            fields["order"] = [shown.index(lens) + 1 for lens in PREFERENCE if lens in shown]
        return fields
