#include "http/move.h"

#include "base/text.h"
#include "http/body.h"
#include "http/service.h"
#include "runtime/await.h"

typedef struct move_job {
    move_order order;
    char host[TR_ADDRESS_SIZE];
    sem_t answered;
    move_result result;
    char text[TR_ERROR_SIZE];
} move_job;

static void note_result(void *context, move_result result, const char *text) {
    move_job *job = context;
    job->result = result;
    fail(job->text, "%s", text);
    sem_post(&job->answered);
}

static void start_move(lobby *target, void *job) {
    lobby_move_room(target, &((move_job *)job)->order);
}

static bool read_host(const json_t *value, move_job *job, char error[TR_ERROR_SIZE]) {
    const char *text = json_string_value(value);
    address parsed;
    job->order.host = job->host;
    if (text && address_parse(text, &parsed)) {
        address_format(&parsed, job->host);
        return true;
    }
    return (text && strcasecmp(text, "any") == 0) ||
           fail(error,
                "host must be a host's first public address, such as 192.0.2.7:7777, or any");
}

static bool read_order(const service_config *config, json_t *body, move_job *job,
                       char error[TR_ERROR_SIZE]) {
    json_error_t problem;
    json_t *unused;
    if (json_unpack_ex(body, &problem, JSON_STRICT, "{ss s?o s?o}", "room", &job->order.room,
                       "worker", &unused, "host", &unused) != 0) {
        return fail(error, "the body takes \"room\", and \"worker\" or \"host\": %s", problem.text);
    }
    const json_t *worker = body_member(body, "worker"), *host = body_member(body, "host");
    if (!worker == !host) {
        return fail(error, "say where the room is to go, with either \"worker\" or \"host\"");
    }
    uint64_t shard = 0;
    bool read = host ? read_host(host, job, error)
                     : body_read_whole(body, "worker", 0, runtime_workers(config->runtime) - 1,
                                       &shard, error);
    job->order.shard = (uint32_t)shard;
    return read;
}

void move_serve(http_request *request, void *context) {
    const service_config *config = context;
    move_job job = {.order = {.done = note_result, .context = &job}};
    json_t *body = http_json(request);
    if (!body) {
        return;
    }
    if (!read_order(config, body, &job, job.text)) {
        http_fail(request, 400, "%s", job.text);
        return;
    }
    sem_init(&job.answered, false, 0);
    runtime_call(config->runtime, start_move, &job);
    await_semaphore(&job.answered);
    sem_destroy(&job.answered);
    const char *name = job.order.room;
    if (job.result == MOVE_NO_ROOM) {
        http_fail(request, 404, "no room is called \"%.40s\"", name);
    } else if (job.result == MOVE_STAYED) {
        http_fail(request, 409, "room %s stays where it is: %s", name, job.text);
    } else if (job.result == MOVE_UNDECIDED) {
        http_fail(request, 503, "room %s: %s", name, job.text);
    } else {
        http_reply_json(request, 200,
                        job.order.host
                            ? json_pack("{ss ss}", "room", name, "host", job.text)
                            : json_pack("{ss si}", "room", name, "worker", job.order.shard));
    }
}
