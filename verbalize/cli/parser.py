"""The commands and their options. Importing this module imports no large library."""

import argparse
from collections.abc import Callable, Collection
from dataclasses import fields
from typing import Any, NoReturn

from verbalize.cli import commands
from verbalize.common import defaults
from verbalize.services.options import InputOptions, TableOptions

_DEFAULT_HELP = "default: %(default)s"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See “{self.prog} --help”.\n")


class _AddShareAction(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, value: object, flag: object = None
    ) -> None:
        name, _, percentage = str(value).rpartition("=")
        try:
            namespace.shares = {**(namespace.shares or {}), name: float(percentage.removesuffix("%")) / 100}
        except ValueError:
            parser.error(f"“{value}” is not a share such as Sports=30")


def build_parser() -> argparse.ArgumentParser:
    """Return the parser. Its namespace has `handler`, a function that takes the other attributes as keywords."""
    parser = _Parser(prog="verbalize", description="Turn class names and a few labelled articles into a classifier.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(name: str, handler: Callable[..., None]) -> argparse.ArgumentParser:
        command = subparsers.add_parser(name, help=handler.__doc__, description=handler.__doc__)
        command.set_defaults(handler=handler)
        return command

    command = add_command("serve", commands.serve_app)
    command.add_argument("--port", type=int, metavar="N", help="default: 8501, or the next free port")
    command.add_argument("--address", help="default: 127.0.0.1; any address but loopback requires sign-in")
    command.add_argument("--no-browser", action="store_true", help="do not open a browser tab")

    command = add_command("export-project", commands.export_project)
    command.add_argument("name", metavar="NAME", help="as on the Start page")
    command.add_argument("--out", dest="output_path", required=True, metavar="PROJECT.zip")

    command = add_command("import-project", commands.import_project)
    command.add_argument("input_path", metavar="FILE", help="an exported project, or a classifier")

    command = add_command("inspect", commands.inspect_file)
    command.add_argument("input_path", metavar="FILE", help="a table, a document, a zip file or a directory")
    command.add_argument("--labelled", action="store_true", help="count the articles of each class")
    command.add_argument("--multi-label", action="store_true", help="allow several classes per article")
    _add_json_option(command)
    _add_dataclass_options(command, TableOptions)

    command = add_command("train", commands.train_classifier)
    command.add_argument("--out", dest="output_path", required=True, metavar="CLASSIFIER.zip")
    command.add_argument(
        "--recipe",
        choices=defaults.RECIPES,
        help="default: finetune from 128 labels or with little unlabelled text, else quick",
    )
    command.add_argument("--precision", type=float, metavar="P", help="mark answers as not sure, to reach e.g. 0.95")
    command.add_argument(
        "--no-cascade", dest="cascade", action="store_false", help="run the full model on every article"
    )
    _add_seed_option(command)
    _add_dataclass_options(command, InputOptions)

    command = add_command("predict", commands.predict_file)
    command.add_argument("classifier_path", metavar="CLASSIFIER.zip")
    command.add_argument("input_path", metavar="FILE")
    command.add_argument("--out", dest="output_path", required=True, metavar="FILE", help="its extension is the format")
    command.add_argument("--probabilities", action="store_true", help="add a column for each class's probability")
    command.add_argument("--classifier-id", action="store_true", help="add a last column with the classifier's ID")
    command.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster")
    _add_dataclass_options(command, TableOptions, exclude={"label_column"})

    command = add_command("evaluate", commands.evaluate_classifier)
    command.add_argument("classifier_path", metavar="CLASSIFIER.zip")
    command.add_argument("input_path", metavar="FILE")
    _add_json_option(command)
    _add_dataclass_options(command, TableOptions)

    command = add_command("estimate-prevalence", commands.estimate_prevalence)
    command.add_argument("input_path", metavar="FILE", help="with `predicted`, and true labels on a random sample")
    command.add_argument("--out", dest="output_path", required=True, metavar="FILE", help="its extension is the format")
    command.add_argument("--label-column", metavar="NAME", help="of true labels; default: audit_label or label")
    command.add_argument("--group-by", metavar="COLUMN", help="estimate for each value of this column")
    command.add_argument(
        "--period", choices=("day", "week", "month", "quarter", "year"), help="read the --group-by column as dates"
    )
    command.add_argument("--date-order", choices=("day-first", "month-first"), help="for dates such as 03/05/2027")
    command.add_argument("--strata", metavar="COLUMN", help="each value of this column was sampled at its own rate")
    command.add_argument("--multi-label", action="store_true", help="split every cell at |; usually detected")
    command.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")

    command = add_command("serve-api", commands.serve_api)
    command.add_argument("classifier_path", metavar="CLASSIFIER.zip")
    command.add_argument("--port", type=int, default=8000, metavar="N", help=_DEFAULT_HELP)
    command.add_argument("--address", default="127.0.0.1", help="any but loopback requires VERBALIZE_API_TOKEN")

    command = add_command("compact", commands.distil_classifier)
    command.add_argument("classifier_path", metavar="CLASSIFIER.zip")
    command.add_argument("--unlabelled", required=True, metavar="FILE", help="articles to train the student on")
    command.add_argument("--out", dest="output_path", required=True, metavar="SMALL.zip")
    command.add_argument("--test", metavar="FILE", help="labelled articles to measure accuracy and precision on")
    command.add_argument("--student", choices=("static", "minilm"), help="default: the fastest that keeps the answers")
    command.add_argument("--student-model", metavar="MODEL", help="a small BERT-like sentence model to start from")
    command.add_argument(
        "--rows", type=int, default=defaults.STUDENT_ROWS, metavar="N", help=f"the maximum to use; {_DEFAULT_HELP}"
    )
    _add_seed_option(command)
    _add_dataclass_options(command, TableOptions)

    command = add_command("study", commands.run_study)
    command.add_argument("kind", choices=defaults.STUDIES)
    command.add_argument("--out", dest="output_path", metavar="FILE", help="for the complete table")
    command.add_argument(
        "--labels", type=int, nargs="+", default=(0,), metavar="N", help="numbers of labels; default: 0"
    )
    command.add_argument("--recipe", choices=defaults.STUDY_RECIPES, default="none", help=_DEFAULT_HELP)
    command.add_argument("--samplings", type=int, default=3, metavar="N", help=_DEFAULT_HELP)
    command.add_argument("--test-rows", type=int, default=1000, metavar="N", help=_DEFAULT_HELP)
    command.add_argument("--against", dest="models", action="append", default=[], metavar="MODEL")
    command.add_argument("--space", dest="spaces", action="append", default=[], metavar="FILE", help="word vectors")
    command.add_argument("--instruct-model", metavar="MODEL", help="a chat model, as a baseline for verbalizers")
    command.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster")
    _add_dataclass_options(command, InputOptions)

    command = add_command("adapt", commands.adapt_model)
    command.add_argument("--out", dest="output_directory", required=True, metavar="DIRECTORY")
    command.add_argument("--epochs", type=int, default=1, metavar="N", help=_DEFAULT_HELP)
    _add_seed_option(command)
    _add_dataclass_options(command, InputOptions)

    command = add_command("neighbours", commands.list_neighbours)
    command.add_argument("word")
    command.add_argument("--model", help=f"whose tokens to search; default: {defaults.get_default_model('en')}")
    command.add_argument("--vectors", metavar="FILE", help="search word2vec, GloVe or fastText vectors instead")
    command.add_argument("--corpus", metavar="FILE", help="search the words and phrases of these articles instead")
    command.add_argument("--language", default="en", metavar="CODE", help=f"selects the models; {_DEFAULT_HELP}")
    command.add_argument("--sentence-model", metavar="MODEL", help="embeds the terms of --corpus")
    command.add_argument("-k", type=int, default=defaults.DEFAULT_K, help=_DEFAULT_HELP)
    _add_json_option(command)
    _add_dataclass_options(command, TableOptions, exclude={"label_column"})

    command = add_command("probe", commands.probe_template)
    command.add_argument("template", help="such as '{text} This is about {mask}.'")
    command.add_argument("text")
    command.add_argument("--entity", default="")
    command.add_argument("--model", default=defaults.get_default_model("en"), help=_DEFAULT_HELP)
    command.add_argument("-k", type=int, default=10, help=_DEFAULT_HELP)
    return parser


def _add_dataclass_options(command: argparse.ArgumentParser, options_type: type, exclude: Collection[str] = ()) -> None:
    """Add an option for each field of a dataclass in `services.options`. The default's type selects the action."""
    for field in fields(options_type):
        if field.name in exclude:
            continue
        settings: dict[str, Any] = {"dest": field.name, "default": field.default, **field.metadata}
        flag = settings.pop("flag", f"--{field.name.replace('_', '-')}")
        if field.name == "shares":
            settings["action"] = _AddShareAction
        elif isinstance(field.default, tuple):
            settings |= {"action": "append", "default": []}
        elif field.default is False:
            del settings["metavar"]
            settings["action"] = "store_true"
        elif field.default is not None:
            settings |= {"type": type(field.default), "help": f"{settings['help']}; {_DEFAULT_HELP}"}
        command.add_argument(flag, **settings)


def _add_seed_option(command: argparse.ArgumentParser) -> None:
    command.add_argument("--seed", type=int, default=0, metavar="N", help=_DEFAULT_HELP)


def _add_json_option(command: argparse.ArgumentParser) -> None:
    command.add_argument("--json", dest="as_json", action="store_true", help="print JSON")
