"""Generate the bundled sample: made-up passengers in the real columns, with a signal to learn."""

import math
import random

from prepare import SPENDING, TASK, package

from pytest_coral.prepare.install import install

NOTE = "The data is a generated sample, so scores are not comparable with the benchmark's."
DECKS = {"Earth": "EFG", "Europa": "ABC", "Mars": "DEF"}


def passenger(number, rng):
    planet, side = rng.choice(["Earth", "Earth", "Europa", "Mars"]), rng.choice("PS")
    asleep, age = rng.random() < 0.35, float(int(rng.triangular(0, 79, 22)))
    spent = {
        name: 0.0 if asleep or age < 13 or rng.random() < 0.4 else rng.expovariate(1 / 600) // 1
        for name in SPENDING
    }
    odds = 2.0 * asleep + 0.9 * (planet == "Europa") + 1.0 * (side == "S") + 1.2 * (age < 13) - 0.6
    odds += (spent["FoodCourt"] - 2 * (spent["Spa"] + spent["VRDeck"] + spent["RoomService"])) / 900
    row = {
        "HomePlanet": planet,
        "CryoSleep": asleep,
        "Cabin": f"{rng.choice(DECKS[planet])}/{rng.randrange(1500)}/{side}",
        "Destination": rng.choice(["TRAPPIST-1e", "55 Cancri e", "PSO J318.5-22"]),
        "Age": age,
        "VIP": rng.random() < 0.03,
        "Name": f"Passenger Group{number // 2}",
        **spent,
    }
    return {name: value for name, value in row.items() if rng.random() > 0.02} | {
        "PassengerId": f"{number // 2:04}_{number % 2 + 1:02}",
        "Transported": rng.random() < 1 / (1 + math.exp(-odds)),
    }


if __name__ == "__main__":
    rng = random.Random(0)
    rows = [passenger(number, rng) for number in range(2, 1502)]
    rng.shuffle(rows)
    install(TASK, package(rows[300:], rows[:300], NOTE))
