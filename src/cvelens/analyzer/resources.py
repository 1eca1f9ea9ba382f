"""What runs share: the loaded models, the store, and the mappers built from them."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from cvelens.analyzer.mapper import Mapper
from cvelens.analyzer.models import Models
from cvelens.analyzer.options import AnalysisOptions
from cvelens.assets import SHIPPED
from cvelens.defences.credibility import CREDIBLE
from cvelens.domain.errors import CvelensError
from cvelens.store import Store

if TYPE_CHECKING:
    from cvelens.llm import Endpoint

_MAPPERS_KEPT = 32


class Resources:
    """The models and the store, loaded once for many runs. It is safe to share between threads.

    `models` is a folder written by `cvelens train`, or loaded Models. `store` is by default the user's, or
    the one that loaded Models were given; False does without. `llm` takes the place of the options `llm` and
    `llm_url`. `advise` is told how to get what inputs lack. `processes` lets a large input be mapped in
    several; each loads the models anew, from their folder.
    """

    def __init__(
        self,
        models: Models | Path | str | None = None,
        store: Store | bool = True,
        llm: Endpoint | None = None,
        advise: Callable[[str], None] = lambda advice: None,
        *,
        processes: bool = False,
    ) -> None:
        if store is True:
            self.store = models.store if isinstance(models, Models) else Store()
        else:
            self.store = store or None
        if not isinstance(models, Models):
            models = Models(Path(models or SHIPPED), store=self.store)
        self.models = models
        build = partial(Mapper, models=models, store=self.store, llm=llm, advise=advise, processes=processes)
        self._mapper = lru_cache(_MAPPERS_KEPT)(build)

    def mapper(
        self, options: AnalysisOptions, *, explain: bool = True, least_credible: float = CREDIBLE
    ) -> Mapper:
        """The mapper for these options. Recent ones are kept, as building one takes time."""
        if options.models not in (None, self.models.folder):
            raise CvelensError(
                f"the models in {self.models.folder} are loaded, not those in {options.models}"
            )
        analysis = AnalysisOptions.picked_from(vars(options))
        return self._mapper(analysis, explain=explain, least_credible=least_credible)

    def data_versions(self) -> dict[str, str]:
        """The publishers' own versions, which are dates, of the KEV and EPSS that the store has now."""
        sources = self.store.sources() if self.store else {}
        return {name: sources[name].version for name in ("kev", "epss") if name in sources}
