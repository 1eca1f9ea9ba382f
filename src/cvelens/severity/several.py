"""A text that describes several flaws is as severe as its gravest. Read whole, it would blur them."""

from itertools import islice

from cvelens.models.batch import Batch
from cvelens.severity.model import SeverityModel
from cvelens.text.negation import blanked
from cvelens.weaknesses.engine import Prediction


def gravest_flaws(prediction: Prediction, model: SeverityModel) -> Batch:
    """The affirmed batch, in which each text with several flaws keeps the one that scores highest alone."""
    batch = prediction.affirmed
    alone = {
        row: [
            blanked(batch.texts[row], [other.span for other in flaws if other is not flaw]) for flaw in flaws
        ]
        for row, flaws in prediction.flaws.items()
    }
    if not alone:
        return batch
    choice = model.choose(Batch.of_texts([text for texts in alone.values() for text in texts]))
    scores = (model.candidates.scores[column] for column in choice.columns.tolist())
    return batch.with_texts(
        {row: max(zip(islice(scores, len(texts)), texts, strict=True))[1] for row, texts in alone.items()}
    )
