"""Translates a few sentences into German as their words settle, then scores the translations."""

import sys

import livebeam

# Each source, with translations that would be right.
SENTENCES = {
    "The house is small, but the garden is very beautiful.": [
        "Das Haus ist klein, aber der Garten ist sehr schön.",
    ],
    "Our train leaves at eight o'clock tomorrow morning.": [
        "Unser Zug fährt morgen früh um acht Uhr ab.",
        "Unser Zug fährt morgen früh um acht.",
    ],
    "The committee has decided to publish its report next week.": [
        "Der Ausschuss hat beschlossen, seinen Bericht nächste Woche zu veröffentlichen.",
    ],
    "Many people in the city would like to see more trees and fewer cars.": [
        "Viele Menschen in der Stadt wünschen sich mehr Bäume und weniger Autos.",
        "Viele Leute in der Stadt würden gern mehr Bäume und weniger Autos sehen.",
    ],
    "If it rains on Sunday, we will visit the museum with the children.": [
        "Wenn es am Sonntag regnet, besuchen wir mit den Kindern das Museum.",
        "Falls es am Sonntag regnet, werden wir mit den Kindern das Museum besuchen.",
    ],
}


def translate_aloud(client: livebeam.Client, source: str) -> str:
    print(f"en  {source}\nde  ", end="", flush=True)
    with client.stream(source, target_language="de", preset="live") as updates:
        for update in updates:
            print(update.settled, end="", flush=True)
    print("\n")
    return updates.text


def main() -> None:
    with livebeam.PrivateServer() as server, livebeam.Client(server.address) as client:
        candidates = [translate_aloud(client, source) for source in SENTENCES]
        bleu = client.score(candidates, SENTENCES.values()).bleu
    print(f"BLEU {bleu.score:.1f} over {len(candidates)} sentences")


if __name__ == "__main__":
    try:
        main()
    except livebeam.LivebeamError as error:
        sys.exit(f"demo: {error}")
