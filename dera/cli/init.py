"""`dera init`: onboarding in the terminal."""

import shutil
from pathlib import Path

from dera.terminal import choose, is_interactive, prompt, put_json, say
from orchestration import doctor
from orchestration.bob import onboarding, tree
from orchestration.config import FILE

PROFILES = {
    "bob": "Assisted (recommended): I cannot tell whether the code is right.",
    "advanced": "Advanced: I can spot what is wrong, and mend it.",
}


def run(folder: Path, *, profile: str, github: bool | None, yes: bool, as_json: bool) -> None:
    state = tree.detect(folder)
    asking = is_interactive() and not yes and not as_json
    if state.empty:
        is_new = not (state.root / ".git").exists()
        onboarding.bootstrap(state.root)
        if is_new:
            say(f"{state.root} is now a git repository, with a first commit.")
    found = onboarding.survey(state.root)
    if asking and not profile:
        profile = choose("When an AI writes code for you, which describes you best?", PROFILES, found.profile)
    profile = profile or found.profile
    tools = doctor.tools()
    say(doctor.lines(tools))
    commands = found.commands
    if asking and not state.empty:
        say("Dera runs these itself, to prove each change. Enter keeps what is in brackets.")
        commands = {key: prompt(key, command) for key, command in commands.items()}
    onboarding.write(state.root, profile, commands)
    if github is None and asking and not found.remote and shutil.which("gh"):
        question = f"Make a private repository {state.root.name} on GitHub, and push your commits there?"
        github = choose(question, {"no": "Deliver to a branch here.", "yes": "Deliver as pull requests."}) == "yes"
    if github and not found.remote:
        onboarding.create_on_github(state.root)
    written = {key: text for key, text in commands.items() if text}
    if as_json:
        facts = {"profile": profile, "commands": written, "path": tree.detect(folder).path}
        put_json(facts | {"tools": [tool._asdict() for tool in tools]})
    say(f"The settings are in {state.root / FILE}.")
    for key, text in written.items():
        say(f"  {key}: {text}")
    if profile == "bob":
        say('Next: dera bob "what you want"')
    else:
        say('Next: dera run PLAN, or dera agent dev "what you want"')
