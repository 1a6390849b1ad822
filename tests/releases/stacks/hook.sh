#!/bin/bash
nvidia-smi --persistence-mode=1
