"""Several tenants take random steps at once, while parts of their server are killed."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

import census
from helpers import tenant
from killer import Killer
from tenants import Tenant
from waiting import PATIENCE_S, wait_for

TENANTS = 3
MOST_STEPS_BETWEEN_KILLS = 30
KILLS = [
    Killer.kill_gateway,
    Killer.kill_warden,
    Killer.kill_guest,
    Killer.kill_gateway,
    Killer.kill_warden,
    Killer.kill_guest,
    Killer.kill_both_again_as_they_recover,
    Killer.kill_gateway_and_then_a_guest,
]


def run(server, seed, kills):
    """Returns how many there were of each step and kill. It leaves the server stopped.

    The seed fixes each thread's choices, but not how the threads interleave.
    """
    random = Random(seed)
    killer, claimed = Killer(server, Random(random.random())), set()
    tenants = [
        Tenant(tenant(server, f"tenant-{n}"), Random(random.random()), killer, claimed)
        for n in range(TENANTS)
    ]
    baseline = census.take_at_rest(server)
    try:
        tally = kill_amid_steps(killer, tenants, random, kills)
    except BaseException as failure:
        failure.add_note(f"The seed was {seed}. The server's log ends:\n{server.log()[-3000:]}")
        raise
    finally:
        killer.close()
    census.check_nothing_is_left(server, baseline)
    return sum((each.tally for each in tenants), tally)


def kill_amid_steps(killer, tenants, random, kills):
    tally, done, steps = Counter(), threading.Event(), []

    def work(each):
        try:
            while not done.is_set():
                each.step()
                steps.append(None)
            each.finish()
        except BaseException as failure:
            failure.add_note("\n".join(["Its last requests:", *each.history]))
            raise
        finally:
            done.set()

    def await_steps(count):
        goal = len(steps) + count
        wait_for(lambda: len(steps) >= goal or done.is_set(), "some steps", 4 * PATIENCE_S)

    # Dealt from whole decks, so that even a short run has every kind.
    order = [kill for _ in range(0, kills, len(KILLS)) for kill in random.sample(KILLS, len(KILLS))]
    with ThreadPoolExecutor(len(tenants)) as threads:
        workers = [threads.submit(work, each) for each in tenants]
        try:
            for kill in order[:kills]:
                await_steps(random.randint(1, MOST_STEPS_BETWEEN_KILLS))
                time.sleep(random.uniform(0, 0.02))  # Or it would always fall just after a reply.
                if done.is_set():
                    break
                while kill(killer) is False and not done.is_set():
                    await_steps(1)
                tally[kill.__name__] += 1
            # A restart sweeps, so only what the last server does can show a leak in it.
            await_steps(MOST_STEPS_BETWEEN_KILLS)
        finally:
            done.set()
    for worker in workers:
        worker.result()
    return tally
