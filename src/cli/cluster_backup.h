/* cli/cluster_backup.h: the verbs of `klamm cluster` that save the metadata and bring it back. */
#pragma once

int cluster_backup(int argc, char **argv);
int cluster_restore(int argc, char **argv);
