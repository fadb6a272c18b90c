"""The largest inputs that POPCat takes. Anything past them is refused before the work starts."""

MOST_FRAMES = 250_000  # Over an hour at 60 frames a second.
MOST_PIXELS = 8192 * 4320  # 8K.
MOST_SEEDS_A_FRAME = 2_000
MOST_CLASSES = 500
MOST_SEED_FILE_BYTES = 500 * 2**20
