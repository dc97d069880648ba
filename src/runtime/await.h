/* Waiting for another thread. */
#pragma once

#include <semaphore.h>

/* sem_wait, through any signal. */
static inline void await_semaphore(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0) {
    }
}
