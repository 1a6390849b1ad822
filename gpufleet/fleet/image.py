"""The machine image that a group's nodes boot."""

from dataclasses import dataclass

SSM_ROOT = "/aws/service/eks/optimized-ami"


@dataclass(frozen=True)
class Image:
    """A group's machine image. `ami` is a release of the EKS image, `latest`, or an image's id."""

    ami: str
    kubernetes: str
    architecture: str
    variant: str

    def __str__(self) -> str:
        return f"{self.ami} ({self.variant}, Kubernetes {self.kubernetes})" if self.parameter else self.ami

    @property
    def is_release(self) -> bool:
        """Whether `ami` names a dated release of the EKS image."""
        return self.ami.startswith("v")

    @property
    def parameter(self) -> str | None:
        """The SSM parameter that holds the image's id, unless `ami` is the id."""
        if self.ami.startswith("ami-"):
            return None
        name = f"amazon-eks-node-al2023-{self.architecture}-{self.variant}-{self.kubernetes}-{self.ami}"
        release = name if self.is_release else "recommended"
        family = f"{SSM_ROOT}/{self.kubernetes}/amazon-linux-2023/{self.architecture}/{self.variant}"
        return f"{family}/{release}/image_id"
