/* A pool of threads that run the parts of one job side by side. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

typedef long long i8;
typedef void Part(void *data, i8 part);

enum { MAX_THREADS = 64, SPIN_NANOSECONDS = 300000 };

/* Part k belongs to worker k, which keeps its data in one core's cache from step to step,
 * but the caller takes any part that has not been started when its own is done. Which thread runs a
 * part never shows in the result. */
static struct {
    _Alignas(128) atomic_int waiting; /* Whether this part is ready, and no thread has it yet. */
} parts[MAX_THREADS];
static struct {
    Part *run;
    void *data;
    int workers;
    atomic_int unfinished, sleepers, busy;
} pool;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t wake = PTHREAD_COND_INITIALIZER;

static void take(i8 part) {
    if (atomic_load(&parts[part].waiting) && atomic_exchange(&parts[part].waiting, 0)) {
        pool.run(pool.data, part);
        atomic_fetch_sub(&pool.unfinished, 1);
    }
}

static void relax(i8 turn) {
    if (turn % 128 == 127) sched_yield(); /* The awaited thread may need this core. */
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
}

static i8 now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000000LL + t.tv_nsec;
}

/* A worker spins for a while after each part, and then sleeps until it is woken. */
static void *work(void *argument) {
    atomic_int *waiting = &parts[(i8)argument].waiting;
    for (;;) {
        i8 since = now();
        for (i8 turn = 0; !atomic_load(waiting); turn++) {
            relax(turn);
            if (turn % 128 == 0 && now() - since > SPIN_NANOSECONDS) {
                pthread_mutex_lock(&lock);
                atomic_fetch_add(&pool.sleepers, 1);
                if (!atomic_load(waiting)) pthread_cond_wait(&wake, &lock);
                atomic_fetch_sub(&pool.sleepers, 1);
                pthread_mutex_unlock(&lock);
                since = now();
            }
        }
        take((i8)argument);
    }
    return 0;
}

static void hire(i8 count) {
    sigset_t all, old; /* Workers block all signals, which are for Python's threads. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    for (pthread_t thread; pool.workers < count; pthread_detach(thread), pool.workers++)
        if (pthread_create(&thread, 0, work, (void *)(i8)(pool.workers + 1))) break;
    pthread_sigmask(SIG_SETMASK, &old, 0);
}

/* Runs `count` parts side by side. Compiled loops call this too. */
void share(Part *run, void *data, i8 count) {
    /* If another call has the pool, this thread runs all the parts. */
    if (count == 1 || atomic_exchange(&pool.busy, 1)) {
        for (i8 part = 0; part < count; part++) run(data, part);
        return;
    }
    if (pool.workers < count - 1) hire(count - 1);
    pool.run = run, pool.data = data;
    atomic_store(&pool.unfinished, count - 1);
    for (i8 part = 1; part < count; part++) atomic_store(&parts[part].waiting, 1);
    if (atomic_load(&pool.sleepers)) {
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
        pthread_cond_broadcast(&wake);
    }
    run(data, 0);
    for (i8 part = 1; part < count; part++) take(part);
    for (i8 turn = 0; atomic_load(&pool.unfinished); turn++) relax(turn);
    atomic_store(&pool.busy, 0);
}

/* The child of a fork must call this, since it has none of the other threads. */
static void forget_workers(void) {
    for (int part = 0; part < MAX_THREADS; part++) parts[part].waiting = 0;
    pool.workers = 0;
    pool.unfinished = 0, pool.sleepers = 0, pool.busy = 0; /* Clang refuses a chain of atomics. */
    pthread_mutex_init(&lock, 0);
    pthread_cond_init(&wake, 0);
}
