from . import compute as compute
