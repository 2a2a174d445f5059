"""What an embedder is asked in order to learn its ways.

One model calls unrelated texts 0.05 alike and another 0.7, so no fixed similarity can mean "nothing found". And a
server may change the model behind a name, after which its vectors cannot be compared with the stored ones.
"""

from dataclasses import dataclass

import numpy as np

# It goes with every request. If its vector moves, the model has changed.
LANDMARK = "A lighthouse keeper."
SAME_MODEL = 0.99  # rounding and other hardware stay above this

# Each question is answered by its own passage, in other words, and has nothing to do with the rest.
PAIRS = {
    "When is the rubbish collected?": (
        "Bins are emptied on Monday mornings. Put them at the kerb the evening before, with their lids shut."
    ),
    "How do bees tell each other where food is?": (
        "A forager that returns to the hive performs a dance, whose angle and length point to the flowers."
    ),
    "Can I get my money back for a broken kettle?": (
        "Faulty appliances may be returned within thirty days for a full refund. Bring the original packaging."
    ),
    "Why will my car not start in winter?": (
        "A battery loses much of its power in freezing weather, and may then fail to turn the engine over."
    ),
    "What helps against a headache?": (
        "Take one tablet with water every six hours to relieve pain. See a doctor if the symptoms last."
    ),
    "Who designed the old bridge?": (
        "The stone crossing over the river was built in 1742, to plans by an architect from Verona."
    ),
    "How do I make the website load faster?": (
        "Compress images and cache scripts in the browser, which cuts the time that a page takes to appear."
    ),
    "Did the business make a profit?": (
        "Revenue rose by eight per cent in the last quarter, and net earnings reached two million."
    ),
}
# The nearest of many unrelated passages lies well above their mean: about this far towards a related one.
CHANCE = 0.6
MIN_GAP = 0.02


@dataclass(frozen=True)
class Calibration:
    landmark: np.ndarray
    unrelated: float  # the similarity that a passage can reach by chance
    related: float  # the usual one of a passage that answers
    matched: int  # how many of the questions were nearest to their own passage


def calibration(landmark: np.ndarray, questions: np.ndarray, passages: np.ndarray) -> Calibration:
    similarities = np.einsum("id,jd->ij", questions, passages)
    is_pair = np.eye(len(questions), dtype=bool)
    related, unrelated = float(similarities[is_pair].mean()), float(similarities[~is_pair].mean())
    chance = unrelated + CHANCE * max(related - unrelated, 0)
    matched = int((similarities.argmax(axis=1) == np.arange(len(questions))).sum())
    return Calibration(landmark, chance, max(related, chance + MIN_GAP), matched)


def is_same_model(landmark: np.ndarray, stored: bytes | memoryview) -> bool:
    known = np.frombuffer(stored, np.float32)
    return len(known) == len(landmark) and float((known * landmark).sum()) >= SAME_MODEL
