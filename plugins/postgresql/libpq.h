/* postgresql/libpq.h: libpq, loaded when first needed. Linking it would bring some twenty libraries
 * into every broker and command. Threads: any. */
#pragma once

#include <klamm/connector.h>

#include <libpq-fe.h>

#define LIBPQ_FUNCTIONS(X)                                                                         \
    X(clear)                                                                                       \
    X(connectPoll)                                                                                 \
    X(connectStartParams)                                                                          \
    X(connectionNeedsPassword)                                                                     \
    X(conninfoFree)                                                                                \
    X(conninfoParse)                                                                               \
    X(consumeInput)                                                                                \
    X(enterPipelineMode)                                                                           \
    X(errorMessage)                                                                                \
    X(exitPipelineMode)                                                                            \
    X(finish)                                                                                      \
    X(flush)                                                                                       \
    X(fmod)                                                                                        \
    X(fname)                                                                                       \
    X(ftype)                                                                                       \
    X(getResult)                                                                                   \
    X(getisnull)                                                                                   \
    X(getlength)                                                                                   \
    X(getvalue)                                                                                    \
    X(isBusy)                                                                                      \
    X(nfields)                                                                                     \
    X(ntuples)                                                                                     \
    X(pipelineSync)                                                                                \
    X(resultErrorField)                                                                            \
    X(resultStatus)                                                                                \
    X(sendPrepare)                                                                                 \
    X(sendQueryParams)                                                                             \
    X(sendQueryPrepared)                                                                           \
    X(setErrorVerbosity)                                                                           \
    X(setNoticeProcessor)                                                                          \
    X(setSingleRowMode)                                                                            \
    X(setnonblocking)                                                                              \
    X(socket)                                                                                      \
    X(status)

struct libpq {
#define MEMBER(name) __typeof__(PQ##name) *(name);
    LIBPQ_FUNCTIONS(MEMBER)
#undef MEMBER
};

/* Its error says how to install it. */
klamm_error *libpq_load(const struct libpq **pq);
