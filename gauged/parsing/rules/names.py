"""Does a piece of an instruction name a command, a tool or a path, rather than code?"""

import re

from gauged.parsing.invocations import program_name
from gauged.parsing.rules.commands import Command


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


PROGRAMS = words(
    """ack act adb ag ansible ansible-playbook apt apt-get asdf ast-grep autopep8 awk aws az bash
    bat bazel bd biome brew buf bun bundler bunx cabal cargo cd cdk chmod chown clang clang-format
    cmake composer conda corepack cp ctest curl cypress dart dd deno dnf docker docker-compose
    dotnet drizzle-kit egrep emacs eslint exa eza fd firebase flake8 flutter flyctl g++ gcc gcloud
    gh git glab gofmt golangci-lint gradle gradlew grep hatch helm heroku isort java javac jest jj
    jq killall kubectl lerna ls mamba micromamba mise mkdir mocha mv mvn mvnw mypy mysql nano
    netlify ninja nix nix-env nix-shell nixos-rebuild node nodemon nohup nox npm npx nvm nx oxlint
    pacman pdm perl php phpunit pip pipenv pipx pixi pkill playwright pnpm pnpx podman poetry
    powershell pre-commit prettier prisma psql pulumi pwsh pyenv pylint pyright pytest python rails
    rake rg rm rmdir rspec rsync rubocop ruby ruff rustc rustfmt rustup rye sbt scp sed sqlite3 ssh
    sudo supabase svn swiftlint systemctl terraform tmux tofu tox ts-node tsc tsx turbo uv uvicorn
    uvx vercel vi vim virtualenv vite vitest webpack wget wrangler xargs xcodebuild xcrun yarn yq
    yum zig zsh alembic artisan eas expo tauri taskkill"""
)
PLAIN_WORDS = words(
    """black bundle cat cut du echo eval find fly gem go head just kill less make mix more next
    open pod sh sleep sort source swift tail task tee time timeout touch trash tree venv watch"""
)
"""Programs whose names are also words of English or of code."""
SUBCOMMANDS = words(
    """add amend apply branch build checkout cherry-pick ci clean clone commit compose create db
    deploy destroy dev down exec fetch fmt format get i init install lint merge migrate pip pr
    publish pull push rebase release remove reset restore revert rm run start stash switch sync
    tag test uninstall up update upgrade"""
)
"""Those that are known for one without backticks."""
_KEYWORDS = words(
    """abstract alter any as assert async await case catch class const create declare def defer
    delete drop dyn else enum except export extends extern final fn for from func function global
    goto if impl import in insert interface is lambda let mut namespace new not null package private
    pub public raise require return select static struct throw try type typeof unsafe update use
    using var void while with yield"""
)
_TOOLS = words(
    """apply_patch exec_command spawn_agent update_plan view_image web_search write_stdin
    Agent AskUserQuestion Bash Edit EnterPlanMode Glob Grep MultiEdit NotebookEdit Read Task
    TaskCreate TodoWrite WebFetch WebSearch Write"""
)
_OTHER_NAMES = {"maven": "mvn", "node.js": "node", "nodejs": "node", "ripgrep": "rg"}
_OTHER_NAMES |= {"homebrew": "brew"}
_CODE = re.compile(r"\w\(|[{};]\s*$|=>|::|\s=\s|^[#@<.](?![./\w-]*/)|: ")
_SCRIPT = re.compile(r"(\.{1,2}|~)/\S+|(\S+/)?(bin|scripts?)/[\w./-]*\w|\S+\.(sh|ps1|bat)")
_PROGRAM = re.compile(r"[a-z][\w+-]*\*?|[\w/.-]+\.(py|js|mjs|ts|rb)|/[a-z][\w:-]*")
_EXTENSIONS = """astro bazel c cc cfg cjs cmake conf cpp cs csproj css csv dart db env ex exs gen go
    gql gradle graphql h hpp html ini ipynb java js json jsonc jsonl jsx kt kts lock lockb lua map
    md mdc mdx mjs mod nix pbxproj pem php plist po pot prisma properties proto ps1 py pyi rb
    resolved rs rst scss sh sln snap sql sum svelte svg swift tf tfstate tmpl toml ts tsx txt
    vue xcodeproj xml yaml yml zig"""
_FILE = re.compile(rf"(?!process\.|import\.)\S*\.({'|'.join(_EXTENSIONS.split())})")
_WELL_KNOWN = re.compile(
    r"\.[a-z][\w.-]+|[A-Z]\w+file|LICENSE|CHANGELOG|CODEOWNERS"
    r"|node_modules"
)


def program_in_prose(word: str) -> str | None:
    name = _OTHER_NAMES.get(word.lower(), word.lower())
    return name if program_name(name) in PROGRAMS or name in PLAIN_WORDS else None


def as_command(text: str, *, is_run: bool) -> Command | None:
    """`is_run`: the sentence itself says that this is something to run."""
    command = None if _CODE.search(re.sub(r"\"[^\"]*\"|'[^']*'", "", text)) else Command.of(text)
    if command is None or command.piped_from:
        return command
    name, has_arguments = program_name(command.program), " " in text.strip()
    if not command.program:
        # A custom property of CSS looks like an option.
        is_option = re.fullmatch(
            r"--(no-|force|amend|skip|dangerous|legacy|break|hard|release)\S*", text
        )
        return command if is_option or is_run else None
    if _SCRIPT.fullmatch(command.program) or ("/" not in command.program and name in PROGRAMS):
        return command
    if name in PLAIN_WORDS or name in PROGRAMS:
        return command if is_run or has_arguments or name == "cat" else None
    if name in _KEYWORDS or not _PROGRAM.fullmatch(command.program):
        return None
    has_subcommand = not SUBCOMMANDS.isdisjoint(command.operands[:2])
    return command if is_run or command.options or has_subcommand else None


def is_known(command: Command) -> bool:
    """Is it a command by its looks alone, or a program of that name?"""
    is_plain = program_name(command.program) in PLAIN_WORDS
    return is_plain or bool(command.operands or as_command(str(command), is_run=False))


def is_tool(text: str, *, is_called_one: bool) -> bool:
    if re.fullmatch(r"mcp__[\w*-]+", text):
        return True
    return text in _TOOLS and (is_called_one or not text.istitle())


def is_path(text: str, *, is_called_one: bool = False) -> bool:
    if re.search(r"[\s()=\"'$]|://|^[@#-]|^/api/", text):
        return False
    has_shape = "/" in text or "*" in text or _FILE.fullmatch(text)
    return bool(has_shape or is_called_one or _WELL_KNOWN.fullmatch(text))
