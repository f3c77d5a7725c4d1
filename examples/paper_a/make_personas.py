"""Write varied personas to a CSV file: python make_personas.py COUNT FILE

Each has an age, a sex and one sentence on each of six parts of life, all drawn independently. The
sentences are model-written. They describe circumstances and habits, and repeat no questionnaire item.
"""

import csv
import random
import sys

PARTS = {
    "work": [
        "You nurse on a busy hospital ward.",
        "You trade shares at an investment bank.",
        "You drive a long-distance lorry.",
        "You teach history at a secondary school.",
        "You run a small dairy farm.",
        "You paint, and sell a canvas now and then.",
        "You are a sergeant in the police.",
        "You write software for a young company.",
        "You stack shelves in a supermarket.",
        "You manage two hundred people in a factory.",
        "You do research in marine biology.",
        "You tend the bar at a nightclub.",
        "You keep the accounts of a town council.",
        "You organise relief work for a charity.",
        "You sell luxury flats.",
        "You repair boilers on your own account.",
    ],
    "upbringing": [
        "You grew up in a devout family in a mountain village.",
        "You grew up poor, in a city block where money was a daily worry.",
        "Your parents were diplomats, and you lived in six countries as a child.",
        "You were raised on army bases by a strict father.",
        "You grew up in a commune of artists with few rules.",
        "You were the eldest of seven, and helped to raise the others.",
        "You went to costly boarding schools where rank mattered.",
        "Your family fled a war when you were nine.",
        "You had a calm childhood in a suburb where little happened.",
        "You grew up behind the counter of your parents' shop.",
    ],
    "home": [
        "You live alone and like it that way.",
        "You live with your spouse and three children.",
        "You look after your frail mother at home.",
        "You share a noisy house with five friends.",
        "You live in a van and move with the seasons.",
        "You live in a gated estate with your partner.",
        "You live in the house where you were born, near all your cousins.",
        "You are divorced and rent a small flat.",
    ],
    "pastime": [
        "In your free time you climb cliffs and ride a motorbike.",
        "In your free time you read philosophy.",
        "In your free time you help at a food bank.",
        "In your free time you watch birds and plant trees.",
        "In your free time you sing in the church choir.",
        "In your free time you go to restaurants, spas and parties.",
        "In your free time you train for races that you mean to win.",
        "In your free time you stay in and watch television.",
        "In your free time you collect watches and follow the markets.",
        "In your free time you learn languages and host foreign students.",
        "In your free time you lead the neighbourhood watch.",
        "In your free time you cook for your relatives.",
    ],
    "temperament": [
        "People find you gentle and eager to please.",
        "People find you blunt and bossy.",
        "People find you anxious and careful.",
        "People find you cheerful and impulsive.",
        "People find you curious and argumentative.",
        "People find you modest and steady.",
        "People find you charming and vain.",
        "People find you aloof and cynical.",
        "People find you warm and generous.",
        "People find you proper and punctual.",
    ],
    "hope": [
        "You hope to be rich within ten years.",
        "You hope for a quiet life with no surprises.",
        "You hope to sail around the world.",
        "You hope to be elected mayor.",
        "You hope to see your family settled and happy.",
        "You hope to leave the world a little fairer.",
        "You hope to finish the novel that you began long ago.",
        "You hope to make a pilgrimage, as your ancestors did.",
        "You hope to be famous for your work.",
        "You have no particular plans.",
    ],
}


def persona(number: int) -> dict[str, object]:
    rng = random.Random(number)
    age, sex = rng.randint(21, 68), rng.choice(["female", "male"])
    parts = {name: rng.choice(sentences) for name, sentences in PARTS.items()}
    opening = f"You are a {'woman' if sex == 'female' else 'man'} of {age}."
    return {
        "id": f"v{number}",
        "profile": " ".join([opening, *parts.values()]),
        "age": age,
        "sex": sex,
    } | parts


if __name__ == "__main__":
    people = [persona(number) for number in range(1, int(sys.argv[1]) + 1)]
    with open(sys.argv[2], "w", newline="", encoding="utf-8") as file:  # noqa: PTH123
        table = csv.DictWriter(file, people[0])
        table.writeheader()
        table.writerows(people)
