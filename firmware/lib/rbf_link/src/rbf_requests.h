/* The handlers. Each fills in the reply's body and length, or refuses. */
#ifndef RBF_REQUESTS_H
#define RBF_REQUESTS_H

#include "rbf_link.h"

#define RBF_WORDS_IN(type) (sizeof(type) / sizeof(rbf_word))
#define RBF_WORDS_BEFORE_DATA(type) (offsetof(type, data) / sizeof(rbf_word))

/* Serves any request but a hello. */
rbf_refusal rbf_serve(rbf_link *link, const rbf_packet *request, rbf_packet *reply);
void rbf_send_identity(const rbf_link *link, const rbf_packet *hello);

/* Copies `count` words of the region ABOUT from `offset`, and gives the length of all of it. */
size_t rbf_about(const rbf_models *models, size_t offset, rbf_word *words, size_t count);

rbf_refusal rbf_serve_describe(rbf_link *link, const rbf_packet *request, rbf_packet *reply);
rbf_refusal rbf_serve_watch(rbf_link *link, const rbf_packet *request, rbf_packet *reply);
rbf_refusal rbf_serve_inject(rbf_link *link, const rbf_packet *request, rbf_packet *reply);
/* The history of the staged model's stages, which follows its scratch. NULL if they keep none. */
rbf_word *rbf_staged_history(const rbf_link *link);

rbf_refusal rbf_serve_run(rbf_link *link, const rbf_packet *request, rbf_packet *reply);

#endif
