"""What moto lacks of FSx for Lustre and of EFS."""

from typing import Any

from moto.efs.responses import EFSResponse
from moto.fsx.models import FileSystem


def serve() -> None:
    described = FileSystem.to_dict

    def to_dict(file_system: FileSystem) -> dict[str, Any]:
        lustre = (file_system.lustre_configuration or {}) | {"MountName": "sandbox"}
        lacking = {"Lifecycle": "AVAILABLE", "FileSystemTypeVersion": "2.15", "LustreConfiguration": lustre}
        return described(file_system) | lacking

    def delete_file_system_policy(call: Any) -> str:
        call.efs_backend.file_systems_by_id[call._get_param("FileSystemId")].file_system_policy = None
        return "{}"

    FileSystem.to_dict = to_dict  # type: ignore[method-assign,assignment]
    EFSResponse.delete_file_system_policy = delete_file_system_policy  # type: ignore[attr-defined]
