from benchmarks._harness import run_parts
from benchmarks.budget import equal_accuracy, gains, prices, simulator, tables

PARTS = {
    "simulator": simulator.beside_rp2040js,
    "gains": gains.beside_cmsis,
    "small": gains.small_models,
    "rivals": equal_accuracy.main,
    "tables": tables.main,
    "prices": prices.fit_prices,
}

if __name__ == "__main__":
    run_parts(PARTS)
