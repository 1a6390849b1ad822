"""What is said about a workload, by how sure and how grave it is."""

from dataclasses import dataclass, field


@dataclass
class Notes:
    """`faults` stop the workload, and `is_refused` says that one of them does so at admission.

    `unknowns` keep the workload from being judged. `unchecked` names what the verdict takes for granted.
    """

    faults: list[str] = field(default_factory=list)
    unknowns: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    is_refused: bool = False

    def refuse(self, message: str) -> None:
        """Adds a fault for which the API server refuses the workload or its pods."""
        self.faults.append(message)
        self.is_refused = True

    def take(self, other: "Notes", prefix: str = "") -> None:
        """Adds the notes about one part of the workload, without repeating any."""
        for name in ("faults", "unknowns", "warnings"):
            added = (prefix + note for note in getattr(other, name))
            setattr(self, name, list(dict.fromkeys([*getattr(self, name), *added])))
        self.unchecked = list(dict.fromkeys([*self.unchecked, *other.unchecked]))
        self.is_refused |= other.is_refused
