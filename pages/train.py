import streamlit as st

from verbalize.common.defaults import RECIPES, VERBALIZERS
from verbalize.services import training
from verbalize.ui import session
from verbalize.ui.formatting import format_duration
from verbalize.ui.model_loading import load_word_lists
from verbalize.ui.run_list import render_run_list
from verbalize.ui.run_selector import select_run
from verbalize.workspace.runs import Run

RECIPE_TITLES = {"finetune": "Fine-tune", "quick": "Quick", "paper": "The paper's recipe"}
RECIPE_NOTES = {
    "finetune": "Does all that Quick does, then trains the model's top layers and your word weights. "
    "Worth its time from about 128 labels, or with few unlabelled articles.",
    "quick": "Learns from your words, labels and unlabelled articles without changing the model. Needs no labels.",
    "paper": "MaVEN as published, for comparison: one whole model a template. Slow, and uses no unlabelled articles.",
}

state = session.get_project_state()
config, corpus = state.config, state.corpus
select_run(None)  # From here, Results and Predict open on the newest run.


def is_available(recipe: str) -> bool:
    if recipe == "paper":
        return not config.multi_label
    return recipe != "finetune" or training.can_fine_tune(corpus)


def describe_recipe(recipe: str) -> str:
    if not is_available(recipe):
        requirement = "one class an article" if recipe == "paper" else "two or more labelled articles"
        return f"{RECIPE_NOTES[recipe]} Needs {requirement}."
    return (
        f"{RECIPE_NOTES[recipe]} About {format_duration(training.estimate_training_seconds(config, corpus, recipe))}."
    )


load_word_lists(state)
with st.container(), st.spinner("Estimating the time…"):
    captions = list(map(describe_recipe, RECIPES))
default_index = RECIPES.index(training.get_default_recipe(config, corpus))
recipe = st.radio("Recipe", RECIPES, default_index, RECIPE_TITLES.__getitem__, captions=captions, key="recipe")
with st.expander("More choices"), st.container(horizontal=True):
    st.selectbox(
        "Verbalizer",
        VERBALIZERS,
        format_func=VERBALIZERS.__getitem__,
        help="How a class is scored. MaVEN uses your words and their neighbours; the rest are the paper's baselines.",
        **session.bind_config_field(config, "verbalizer", "Change the verbalizer"),
    )
    if config.mines_words:
        binding = session.bind_config_field(config, "k_auto", "Change the number of mined words")
        st.number_input("Words to mine for each class", 1, 50, **binding)
    seed = st.number_input("Seed", 0, 2**32 - 1, 0, help="The same seed gives the same classifier.")
    cascade = st.selectbox(
        "Prediction",
        (True, False),
        format_func={True: "Fast", False: "Full model only"}.__getitem__,
        help="Fast lets small models answer for the clear articles. It can cost up to about a point of accuracy.",
    )

with st.container(horizontal=True, vertical_alignment="center"):
    start = session.make_callback(Run.start, state, recipe, seed, cascade)
    st.button(
        "Start training",
        type="primary",
        icon=":material/play_arrow:",
        on_click=start,
        disabled=not is_available(recipe),
    )
    if corpus.test:
        source = "test" if state.uploaded.test else "checked"
        basis = f"Accuracy will be measured on {len(corpus.test):,} {source} articles."
    elif len(corpus.labelled) > len(corpus.actively_sampled):
        basis = "Accuracy will be measured on labels held out in turn."
    else:
        basis = "To measure accuracy, check a random sample under Review."
    st.caption(
        f"Learns from {len(corpus.labelled):,} labelled and {len(corpus.unlabelled_sample):,} unlabelled articles. "
        + basis
    )

render_run_list(state)
