"""The kinds of item. Each shows itself, gives its reply's schema, reads a reply and checks a cell."""

from agentsim.util.registry import Registry

ITEM_KINDS = Registry(
    "kind of item",
    {
        "rating": "agentsim.model.kinds.one_option:Rating",
        "choice": "agentsim.model.kinds.one_option:Choice",
        "text": "agentsim.model.kinds.text:Text",
        "number": "agentsim.model.kinds.number:Number",
        "multi": "agentsim.model.kinds.multi:Multi",
        "rank": "agentsim.model.kinds.rank:Rank",
        "allocate": "agentsim.model.kinds.allocate:Allocate",
        "conjoint": "agentsim.model.kinds.conjoint:Conjoint",
        "note": "agentsim.model.kinds.steps:Note",
        "set": "agentsim.model.kinds.steps:SetValues",
        "end": "agentsim.model.kinds.steps:End",
        "break": "agentsim.model.kinds.steps:Break",
        "count": "agentsim.model.kinds.steps:Count",
        "show": "agentsim.model.kinds.steps:Show",
    },
)
