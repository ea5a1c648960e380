// The program's threads, as the probe's own see them through the kernel.
#pragma once

#include <sys/types.h>

#include "log/samples.h"

// Where a sleeping thread is.
typedef struct {
  long number;  // -1 in a page fault, or if it runs
  uintptr_t arguments[6];
  uintptr_t stack_pointer, address;
} SystemCall;

typedef struct {
  pid_t tid;
  uintptr_t state;  // its PyThreadState
} PythonThread;

// threads.c
ThreadState thread_state_read(pid_t tid, SystemCall *call);
// The processor time that it has used; 0 if it has ended.
uint64_t thread_cpu_ns(pid_t tid);
// The newest threads of the main interpreter, and its oldest. Returns their number.
unsigned python_threads(PythonThread *threads, unsigned most);

// listeners.c
// Finds the listening sockets that the process inherited. Runs on a thread of the program's.
void listeners_find_inherited(void);
bool process_listens(void);
// By its own code, rather than in a library such as NCCL.
bool python_listens(void);
// Whether a new connection would end the call.
bool call_listens(const SystemCall *call);
// Whether data to read would.
bool call_reads(const SystemCall *call);
// Whether it reads the standard input.
bool call_reads_input(const SystemCall *call);
bool call_is_event_loop(const SystemCall *call);
// In a process that listens, the inode of the socket that the call waits to read from; or 0. Of
// several, it is poll's first or select's last.
uint64_t call_socket(const SystemCall *call);
// The port is in network order.
bool port_listens(uint16_t port);
