"""A priority in words."""

from cvelens.domain.ssvc import Ssvc


def explain_ssvc(ssvc: Ssvc) -> str:
    """The decision and its points, such as `Act: exploitation active, automatable yes (inferred), ...`."""
    points = {
        "exploitation": ssvc.exploitation,
        "automatable": "yes" if ssvc.automatable else "no",
        "technical_impact": ssvc.technical_impact,
        "mission": ssvc.mission,
    }
    words = (
        f"{name.replace('_', ' ')} {value}{' (inferred)' if name in ssvc.inferred else ''}"
        for name, value in points.items()
    )
    return f"{ssvc.decision}: {', '.join(words)}"
