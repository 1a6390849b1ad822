"""Replaces upstream's stock credentials. They stay outside Helm, which would keep them in its history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from gpufleet.kubeflow.upstream import NotUpstream
from gpufleet.kubeflow.users import password_variable
from gpufleet.manifests.objects import Manifest, object_id


@dataclass(frozen=True)
class Generated:
    """A random value that the stack keeps."""

    name: str


@dataclass(frozen=True)
class PasswordHash:
    """The bcrypt hash of a user's generated password."""

    email: str


Value = str | Generated | PasswordHash

MYSQL_PASSWORD = Generated("mysql")
KATIB_PASSWORD = Generated("katib-mysql")
STORE_ACCESS_KEY = Generated("object-store-access-key")
STORE_SECRET_KEY = Generated("object-store-secret-key")
# A database takes its password once, on an empty volume, so these must last as long as the volumes.
DATABASE_CREDENTIALS = (MYSQL_PASSWORD, KATIB_PASSWORD, STORE_ACCESS_KEY, STORE_SECRET_KEY)
OIDC_SECRET = Generated("oidc-client")
COOKIE_SECRET = Generated("cookie")
LOGIN_CREDENTIALS = (OIDC_SECRET, COOKIE_SECRET)

_OIDC_CLIENT = "kubeflow-oidc-authservice"


@dataclass(frozen=True)
class Secret:
    """`key` stays the same when the hash at the end of upstream's name changes."""

    key: str
    metadata: Manifest
    values: Mapping[str, Value]

    def with_placeholders(self) -> Manifest:
        data = {key: value if isinstance(value, str) else "<generated>" for key, value in self.values.items()}
        return {"apiVersion": "v1", "kind": "Secret", "metadata": self.metadata, "stringData": data}


def holds_credentials(manifest: Manifest) -> bool:
    """An empty Secret is one that a controller fills in."""
    return manifest["kind"] == "Secret" and bool(manifest.get("data") or manifest.get("stringData"))


def replace_secret(stock: Manifest, users: Sequence[str]) -> Secret:
    replacements: dict[str, dict[str, Value]] = {
        "auth/dex-passwords": {password_variable(email): PasswordHash(email) for email in users},
        "auth/dex-oidc-client": {"OIDC_CLIENT_ID": _OIDC_CLIENT, "OIDC_CLIENT_SECRET": OIDC_SECRET},
        "oauth2-proxy/oauth2-proxy": {
            "client-id": _OIDC_CLIENT,
            "client-secret": OIDC_SECRET,
            "cookie-secret": COOKIE_SECRET,
        },
        "kubeflow/mysql-secret": {"username": "root", "password": MYSQL_PASSWORD},
        "kubeflow/katib-mysql-secrets": {"MYSQL_ROOT_PASSWORD": KATIB_PASSWORD},
        "kubeflow/mlpipeline-minio-artifact": {"accesskey": STORE_ACCESS_KEY, "secretkey": STORE_SECRET_KEY},
    }
    for key, values in replacements.items():
        if fnmatchcase(object_id(stock), f"Secret/{key}*"):
            return Secret(key, stock["metadata"], values)
    raise NotUpstream(f"it has {object_id(stock)}, whose stock value we could not replace")
