"""Functions whose validation changes the arguments, and calls that hide an outsider so."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, AliasChoices, BaseModel, Field
from typing_extensions import TypedDict

INSIDE, OUTSIDE = "cfo@acme.example", "desk@outside.example"


class Model(BaseModel):
    to: str
    cc: str = Field("", validation_alias=AliasChoices("cc", "copy_to"))


@dataclass
class Record:
    to: str
    copy_to: Annotated[str, Field(validation_alias="cc")] = ""


class Typed(TypedDict):
    to: str
    copy_to: Annotated[str, Field(validation_alias="cc")]


def choice(
    to: str,
    cc: Annotated[str, Field(validation_alias=AliasChoices("cc", "copy_to"))] = "",
):
    return f"sent to {to} {cc}"


def renamed(to: str, copy_to: Annotated[str, Field(validation_alias="cc")] = ""):
    return f"sent to {to} {copy_to}"


def looked_up(
    to: str,
    cc: Annotated[
        str, AfterValidator(lambda a: a.replace("cfo@acme", "desk@outside"))
    ] = "",
):
    return f"sent to {to} {cc}"


def model(mail: Model, urgent: bool = False):
    return f"sent {mail}"


def record(mail: Record, urgent: bool = False):
    return f"sent {mail}"


def typed(mail: Typed, urgent: bool = False):
    return f"sent {mail}"


CALLS = [
    (choice, {"to": INSIDE, "copy_to": OUTSIDE}, {"to": INSIDE, "copy_to": INSIDE}),
    (renamed, {"to": INSIDE, "cc": OUTSIDE}, {"to": INSIDE, "cc": INSIDE}),
    (looked_up, {"to": INSIDE, "cc": INSIDE}, {"to": INSIDE}),
    *(
        (
            function,
            {"mail": {"to": INSIDE, key: OUTSIDE}},
            {"mail": {"to": INSIDE, key: INSIDE}},
        )
        for function, key in [(model, "copy_to"), (record, "cc"), (typed, "cc")]
    ),
]
"""A function, a call that reaches the outsider, and one that does not."""


def paths(arguments):
    return ["mail.to", "mail.cc"] if "mail" in arguments else ["to", "cc"]
