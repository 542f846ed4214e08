"""Where users keep credentials, and the sockets through which a process could have something run for it outside."""

import os
from pathlib import Path

IN_HOME = """
    .ssh .gnupg .netrc .git-credentials .git-credential-cache .cache/git/credential .password-store .vault-token
    .aws .azure .kube .docker .oci .boto .s3cfg .gsutil .terraform.d .terraformrc .pulumi/credentials.json .fly
    .wrangler .netlify .databrickscfg .pgpass .pg_service.conf .my.cnf .pypirc .gem/credentials .cargo/credentials
    .cargo/credentials.toml .cache/huggingface/token .local/share/keyrings .local/share/com.vercel.cli
    .bash_history .zsh_history .local/share/fish/fish_history .mozilla .1password .colima .lima .orbstack
    .claude .claude.json .codex .gemini .coderabbit .dera
""".split()  # noqa: SIM905
IN_CONFIG = """
    gh glab-cli hub tea github-copilot git/credentials gcloud doctl hcloud rclone netlify .wrangler op sops
    containers/auth.json google-chrome chromium BraveSoftware microsoft-edge
""".split()  # noqa: SIM905
# Each of these moves one of the above elsewhere.
VARIABLES = """
    SSH_AUTH_SOCK GNUPGHOME NETRC PASSWORD_STORE_DIR GH_CONFIG_DIR GLAB_CONFIG_DIR AWS_SHARED_CREDENTIALS_FILE
    AWS_CONFIG_FILE AWS_WEB_IDENTITY_TOKEN_FILE AZURE_CONFIG_DIR CLOUDSDK_CONFIG GOOGLE_APPLICATION_CREDENTIALS
    KUBECONFIG DOCKER_CONFIG DOCKER_HOST PGPASSFILE CLAUDE_CONFIG_DIR CODEX_HOME XDG_RUNTIME_DIR
""".split()  # noqa: SIM905
SYSTEM = """
    /run/docker.sock /run/containerd /run/podman /run/libvirt /run/dbus /run/systemd/private /run/snapd.socket
    /run/screen /run/WSL /run/secrets
""".split()  # noqa: SIM905


def places() -> list[Path]:
    home = Path.home()
    configs = {home / ".config", Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")}
    values = (os.environ.get(name, "").removeprefix("unix://") for name in VARIABLES)
    moved = [Path(part) for value in values for part in value.split(os.pathsep) if part.startswith("/")]
    return [
        *(home / name for name in IN_HOME),
        *(folder / name for folder in configs for name in IN_CONFIG),
        # Not a folder that holds far more, such as XDG_RUNTIME_DIR=/tmp, nor a device, such as /dev/null.
        *(p for p in moved if len(p.parts) > 2 and not home.is_relative_to(p) and not p.is_relative_to("/dev")),
        *map(Path, [*SYSTEM, f"/run/user/{os.getuid()}"]),
    ]
