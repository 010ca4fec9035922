#include "controller/controller.h"

#include "base/logger.h"
#include "controller/soft_state.h"
#include "metadata/record.h"
#include "metadata/replay.h"

void controller_init(struct controller *controller, const struct image *image,
                     const struct broker_config *config) {
    *controller = (struct controller){image_copy(image), image_broker_config(image, config),
                                      NEW(struct soft_state)};
}

void controller_free(struct controller *controller) {
    image_free(&controller->image);
    shared_unref(controller->config);
    soft_state_free(controller->soft);
    *controller = (struct controller){0};
}

void controller_replay(struct controller *controller, struct bytes records) {
    struct tree old_settings = tree_copy(&controller->image.broker_settings);
    struct err err;
    if (!image_replay(&controller->image, records, &err)) {
        LOG_ERROR("the controller cannot replay its own records: %s", err.message);
        UNREACHABLE();
    }
    if (!tree_is_same(&old_settings, &controller->image.broker_settings)) {
        const struct broker_config *old_config = controller->config;
        controller->config = image_broker_config(&controller->image, old_config);
        shared_unref(old_config);
    }
    tree_free(&old_settings);
}

static void forget_foreseen(void *subject) {
    struct controller *foreseen = subject;
    foreseen->soft = NULL;
    controller_free(foreseen);
}

const struct controller *controller_foresee(const struct controller *controller,
                                            const struct controller_step *step, size_t mark) {
    if (step->records->size == mark)
        return controller;
    struct controller *foreseen = ARENA_NEW(step->arena, struct controller);
    *foreseen = (struct controller){image_copy(&controller->image), shared_ref(controller->config),
                                    controller->soft};
    arena_defer(step->arena, forget_foreseen, foreseen);
    controller_replay(foreseen,
                      (struct bytes){step->records->data + mark, step->records->size - mark});
    return foreseen;
}

int64_t controller_allocate_producer_ids(const struct controller *controller,
                                         struct controller_step *step) {
    int64_t first = controller->image.next_producer_id;
    WRITE_RECORD(step->records, producer_ids_record, first + PRODUCER_ID_BLOCK_SIZE);
    return first;
}
